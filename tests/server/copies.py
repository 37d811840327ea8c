"""Clients of the cache API and the console, on copies of the server that share a database."""

import re
from contextlib import ExitStack

from askonce.admin.keys import Permission

EVERYTHING = frozenset(Permission)


class Copies(ExitStack):
    def __init__(self, *servers, namespace="default"):
        super().__init__()
        self.servers, self.namespace = servers, namespace
        self.database_url = servers[0].database_url

    def key(self, tenant="acme", permissions=EVERYTHING):
        return self.servers[0].key(tenant, permissions, self.namespace)

    def apis(self, *arguments, **options):
        """A client of each copy, with one new key."""
        key = self.key(*arguments, **options)
        return [Api(self.enter_context(server.client(key))) for server in self.servers]

    def api(self, *arguments, **options):
        return self.apis(*arguments, **options)[0]

    def browser(self, key=None, copy=0):
        """A client that keeps cookies, and has logged in if there is a key."""
        browser = self.enter_context(self.servers[copy].client())
        if key:
            assert browser.post("/console/login", data={"key": key}).status_code == 303
        return browser


class Api:
    def __init__(self, http):
        self.http = http

    def send(self, route, **body):
        return self.http.post(f"/v1/cache/{route}", json=body)

    def call(self, route, **body):
        response = self.send(route, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, question, **options):
        return self.call("get", question=question, **options)

    def put(self, miss, answer="an answer", **options):
        body = {"answer": answer, "sources": ["policy"], "personal": False} | options
        return self.call("put", token=miss["token"], **body)

    def store(self, question, answer="an answer", sources=("policy",), **options):
        assert self.put(self.get(question, **options), answer, sources=sources)["reason"] is None

    def stats(self, **parameters):
        return self.http.get("/v1/cache/stats", params=parameters).raise_for_status().json()


def message(response):
    return response.json()["error"]["message"]


def form_token(browser):
    return re.search(r'name="form_token" value="(\w+)"', browser.get("/docs").text)[1]
