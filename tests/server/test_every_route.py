"""Goes through the application's own lists of routes, so that a new one cannot be forgotten."""

import select
import socket

import pytest
from fastapi.routing import iter_route_contexts

from askonce.server.app import _routes
from askonce.server.proxy import route as proxy

ROUTES = sorted(
    (method, route.path)
    for route in iter_route_contexts(_routes(service=None).routes)
    for method in route.methods - {"HEAD"}
)
NEED_NO_KEY = {"/health", "/ready", "/console/login"}
HOLD_NO_DATA = NEED_NO_KEY | {"/", "/docs", "/openapi.json", "/console/logout"}
QUESTION, ANSWER = "can I return these boots", "Within a fortnight."


@pytest.fixture
def acme(copies):
    """Stores acme's answer and terms. Returns what somebody could know of them."""
    api = copies.api("acme")
    api.store(QUESTION, ANSWER, ["returns"], prompt_version="v1")
    api.http.put("/v1/cache/distinct-terms", json={"terms": ["Platinum"]})
    hit = api.get(f"{QUESTION} please", prompt_version="v1")
    api.stats()  # which writes the hit
    return {
        "entry_id": hit["entry_id"],
        "hit_id": hit["hit_id"],
        "token": api.get("something else")["token"],
        "question": QUESTION,
    }


def send(client, method, path, known, document, tenant):
    """A request that is right in every way, and is about acme's answer."""
    named = {"tenant": tenant} if tenant else {}
    if path.startswith("/console"):
        form = known | named | {"beside": known["entry_id"]} if method == "POST" else None
        address = named | {"entry_id": known["entry_id"], "q": "boots"}
        return client.request(method, path.format(**known), params=address, data=form)
    if method == "GET":
        return client.get(path, params=named)
    body = document["paths"][path][method.lower()]["requestBody"]["content"]["application/json"]
    schema = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
    fields = schema["properties"]
    values = {name: fields[name]["examples"][0] for name in schema.get("required", ())}
    values |= {name: value for name, value in (known | named).items() if name in fields}
    return client.request(method, path, json=values)


def send_to_all(client, known, tenant):
    document = client.get("/openapi.json").json()
    return {
        (method, path): send(client, method, path, known, document, tenant)
        for method, path in ROUTES
        if path not in HOLD_NO_DATA
    }


def test_every_route_refuses_no_key_and_a_wrong_key(copies):
    assert len(ROUTES) > 30
    for key in [None, copies.key()[:-1] + "x"]:
        with copies.servers[0].client(key) as client:
            for method, path in [*ROUTES, ("GET", "/console/nothing"), ("GET", "/nothing")]:
                if path not in NEED_NO_KEY:
                    assert client.request(method, path, json={}).status_code == 401, path


def test_every_route_refuses_another_tenants_key_and_a_key_with_no_permission(copies, acme):
    for api in [copies.api("globex"), copies.api("acme", permissions=())]:
        for route, response in send_to_all(api.http, acme, "acme").items():
            assert response.status_code == 403, route


def test_no_route_tells_of_another_tenant_or_touches_it_by_its_ids(copies, acme):
    everyone = copies.api(None)
    everyone.call("purge/sources", sources=["a source of acme"])
    everyone.call("erase-tenant", tenant="initech")
    before = everyone.stats(tenant="acme")
    globex = copies.api("globex").http
    responses = [globex.get("/console"), *send_to_all(globex, acme, None).values()]
    for response in responses:
        assert response.status_code < 500
        for secret in ["acme", ANSWER, QUESTION, "Platinum", "erase tenant"]:
            assert secret not in response.text, response.url
    assert everyone.stats(tenant="acme") == before
    assert everyone.get(f"{QUESTION} please", tenant="acme", prompt_version="v1")["hit"]
    assert "Platinum" in everyone.http.get("/v1/cache/distinct-terms?tenant=acme").text


def test_every_route_of_the_proxy_refuses_those_keys_too(serve):
    with socket.create_server(("127.0.0.1", 0)) as provider:
        url = f"http://127.0.0.1:{provider.getsockname()[1]}"
        server = serve(openai_url=url, openai_api_key="a", anthropic_url=url, anthropic_api_key="b")
        keys = {None: 401, server.key("globex"): 403, server.key("acme", permissions=()): 403}
        for key, status in keys.items():
            with server.client(key) as client:
                for path in proxy.ROUTES:
                    response = client.post(path, json={}, headers={"askonce-tenant": "acme"})
                    assert response.status_code == status, path
        assert not select.select([provider], [], [], 0)[0], "a call was forwarded"
