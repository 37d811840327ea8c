"""The same history through the cache API, on two copies of the server that are killed in turn.

Each call goes to a random copy, and to the other if that one is dead, as behind a load balancer.
So half of the misses are stored by a copy that never saw them.
"""

import multiprocessing
import random
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import httpx

from askonce import UnavailableError
from askonce.admin.connection import Selection, opened
from askonce.admin.keys import create_key
from askonce.sharing import SharingCheck
from tests.consistency import semantic
from tests.consistency.client import cache_options
from tests.consistency.run import Fleet
from tests.consistency.workload import semantic_purge
from tests.support import eventually

OPERATIONS = {
    semantic.get_then_put: 1_000,
    semantic.refresh: 20,
    semantic_purge("of a source"): 30,
    semantic_purge("of sources in all tenants"): 4,
    semantic_purge("by DELETE"): 5,
    semantic_purge("by sync"): 5,
    semantic_purge("of a scope"): 4,
    semantic_purge("of a prompt version"): 1,
    semantic_purge("of a tenant"): 2,
    semantic_purge("by erasing"): 1,
}


class CacheOverHttp:
    """Those methods of `SemanticCache` that the operations above call."""

    def __init__(self, ports, key, log):
        self._ports, self._log = ports, log
        self._http = httpx.Client(headers={"x-api-key": key}, timeout=60, verify=False)

    def get(self, scope, question, **options):
        return SimpleNamespace(**self._call("get", question=question, **_named(scope), **options))

    def put(self, miss, answer):
        fields = {"sources": answer.sources, "personal": answer.personal, "ttl_s": answer.ttl_s}
        return self._call("put", token=miss.token, answer=answer.text, **fields)["stored"]

    def invalidate_source(self, source, tenant):
        self._call("purge/sources", sources=[source], tenant=tenant)

    def invalidate_sources(self, sources):
        self._call("purge/sources", sources=sources)

    def sync_sources(self, hashes, tenant):
        self._call("sync-sources", hashes=hashes, tenant=tenant)

    def invalidate_scope(self, scope):
        self._call("purge/scope", **_named(scope))

    def invalidate_prompt_version(self, prompt_version):
        self._call("purge/prompt-version", prompt_version=prompt_version)

    def invalidate_tenant(self, tenant):
        self._call("purge/tenant", tenant=tenant)

    def erase_tenant(self, tenant):
        self._call("erase-tenant", tenant=tenant)

    def _call(self, route, **body):
        for port in random.sample(self._ports, len(self._ports)):
            try:
                response = self._http.post(f"http://127.0.0.1:{port}/v1/cache/{route}", json=body)
            except httpx.TransportError:
                self._log.record("interruption", how="by a dead copy")
            else:
                return response.raise_for_status().json()
        raise UnavailableError("no copy answers")


def _named(scope):
    return dict(zip(["tenant", "language", "prompt_version"], scope, strict=True))


class Copy:
    """A server in a process of its own, which keeps its port when it is started again."""

    def __init__(self, url, workload):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._arguments = url, self.port, workload

    def start(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.consistency.workload"])  # as `Fleet` would
        self._process = context.Process(target=_serve, args=self._arguments, daemon=True)
        self._process.start()

    def is_up(self):
        assert self._process.is_alive()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/ready", verify=False).is_success
        return False

    def kill(self):
        self._process.kill()
        self._process.join()


def _serve(url, port, workload):
    import uvicorn

    from askonce.server.app import create_app
    from askonce.server.settings import ServerSettings

    SharingCheck.refusal = lambda *_, **__: None  # it could take a random token for a secret
    app = create_app(ServerSettings(database_url=url, **cache_options(workload)))
    uvicorn.run(app, port=port, log_level="warning")


def check_over_http(url, folder, workload, *, operations, seed, faults):
    """Run at least that many operations, and judge them. The last copy to be killed stays dead."""
    workload = replace(workload, operations=OPERATIONS, processes=2)
    with opened(url) as connection:
        key = create_key(connection, Selection())
    copies = [Copy(url, workload), Copy(url, workload)]
    open_cache = partial(CacheOverHttp, [copy.port for copy in copies], key)
    with ExitStack() as stack:
        for copy in copies:
            copy.start()
            stack.callback(copy.kill)
        eventually(lambda: all(copy.is_up() for copy in copies), within_s=120)
        workload = replace(workload, open_cache=open_cache)
        fleet = stack.enter_context(Fleet(url, folder, workload, seed=seed))
        for fault in range(faults):
            fleet.wait_for(operations * (fault + 1) / (faults + 1))
            (victim := copies[fault % 2]).kill()
            if fault + 1 < faults:
                victim.start()
                eventually(victim.is_up, within_s=120)
        fleet.wait_for(operations)
    return fleet.verdict()
