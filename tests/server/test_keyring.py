import pytest

from askonce import upgrade
from askonce.admin.connection import opened
from askonce.admin.keys import revoke_key
from tests.integrations.provider import serving
from tests.server.proxy.calls import chat, is_hit
from tests.server.running import in_thread
from tests.support import eventually


@pytest.fixture(autouse=True)
def _refresh_often(monkeypatch):
    monkeypatch.setattr("askonce.server.keyring.REFRESH_EVERY_S", 0.1)


def test_only_the_health_checks_answer_without_a_good_key(serve):
    server = serve()
    key = server.key(None)
    for wrong in (None, "sk-1", key[:-1] + ("1" if key.endswith("0") else "0")):
        with server.client(wrong) as client:
            assert client.get("/health").status_code == client.get("/ready").status_code == 200
            refused = [chat(client), client.get("/metrics"), client.get("/nothing")]
            assert {response.status_code for response in refused} == {401}
    with server.client(key) as client:
        assert client.get("/metrics").status_code == 200


def test_a_key_works_at_once_on_every_copy_until_it_is_revoked(serve, url):
    copies = [serve(), serve()]
    key, other = copies[0].key(None), copies[0].key(None)

    def statuses(key):
        with copies[0].client(key) as first, copies[1].client(key) as second:
            return {first.get("/metrics").status_code, second.get("/metrics").status_code}

    assert statuses(key) == {200}
    with opened(url) as connection:
        revoke_key(connection, key)
    eventually(lambda: statuses(key) == {401})
    assert statuses(other) == {200}


@pytest.mark.one_node
def test_without_the_database_calls_pass_through_for_a_while(make_server):
    postgres = make_server()
    postgres.start()
    upgrade(postgres.url)
    with serving() as provider, in_thread(postgres.url, openai_url=provider.url) as first:
        key = first.key()
        with (
            in_thread(postgres.url, openai_url=provider.url) as patient,
            in_thread(postgres.url, openai_url=provider.url, key_grace_s=0) as strict,
            patient.client(key) as client,
            patient.client(f"ak_{'0' * 12}_{'0' * 64}") as stranger,
            strict.client(key) as refused,
        ):
            postgres.stop()
            eventually(lambda: client.get("/ready").json() == {"status": "degraded"})
            assert chat(client).headers["askonce-reason"] == "database_unavailable"
            assert client.post("/v1/responses", json={"input": "Why?"}).status_code == 200
            assert chat(stranger).status_code == 503
            eventually(
                lambda: refused.get("/ready").status_code == chat(refused).status_code == 503
            )
            postgres.start()
            eventually(lambda: is_hit(chat(client)))
