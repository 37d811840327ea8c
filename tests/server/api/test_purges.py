from contextlib import closing

import pytest

from askonce import upgrade
from askonce.caches import BlockingCaches
from tests.caches import entries
from tests.server.copies import Copies
from tests.server.running import in_thread
from tests.support import eventually

# Each entry's tenant, prompt version and source. Its name is its question.
ENTRIES = {
    "apples": ("acme", "v1", "prices"),
    "boots": ("acme", "v2", "returns"),
    "chairs": ("globex", "v1", "prices"),
}


def fill(api):
    for question, (tenant, version, source) in ENTRIES.items():
        found = api.get(question, tenant=tenant, prompt_version=version)
        if not found["hit"]:
            assert api.put(found, sources=[source])["reason"] is None


def served(api):
    return {
        question
        for question, (tenant, version, _) in ENTRIES.items()
        if api.get(question, tenant=tenant, prompt_version=version)["hit"]
    }


def test_each_purge_removes_what_it_names_and_only_in_the_keys_tenants(copies):
    everyone, acme = copies.apis(None)[1], copies.api("acme")
    fill(everyone)
    entry_id = acme.get("apples", prompt_version="v1")["entry_id"]
    for api, route, body, gone in [
        (acme, "purge/entry", {"entry_id": entry_id}, {"apples"}),
        (acme, "purge/sources", {"sources": ["prices"]}, {"apples"}),
        (everyone, "purge/sources", {"sources": ["prices"]}, {"apples", "chairs"}),
        (everyone, "purge/sources", {"sources": ["prices"], "tenant": "globex"}, {"chairs"}),
        (acme, "purge/prompt-version", {"prompt_version": "v1"}, {"apples"}),
        (everyone, "purge/prompt-version", {"prompt_version": "v1"}, {"apples", "chairs"}),
        (acme, "purge/scope", {"language": "en", "prompt_version": "v2"}, {"boots"}),
        (acme, "sync-sources", {"hashes": {"prices": "1", "returns": "1"}}, {"apples", "boots"}),
        (acme, "sync-sources", {"hashes": {"prices": "1", "returns": "2"}}, {"boots"}),
        (acme, "purge/tenant", {}, {"apples", "boots"}),
        (acme, "erase-tenant", {}, {"apples", "boots"}),
        (everyone, "purge/all", {}, set(ENTRIES)),
    ]:
        assert api.call(route, **body, dry_run=True) == {"removed": len(gone)}, route
        assert api.call(route, **body) == {"removed": len(gone)}, route
        assert served(everyone) == ENTRIES.keys() - gone, route
        fill(everyone)
    assert acme.send("purge/all").status_code == 403
    assert acme.send("sync-sources", hashes={}).status_code == 400


def test_the_three_caches_are_purged_in_every_tier(copies):
    api = copies.api()
    with closing(BlockingCaches(copies.database_url, copies.namespace)) as caches:
        entries.fill(caches, entries.GLOBEX)
        for rule, route, body, reply in [
            ("model", "purge/model", entries.MODEL, {"removed": 1}),
            ("policy", "purge/policy", {"policy_version": "p1"}, {"removed": 1}),
            ("corpus", "purge/corpus", {"corpus_id": "docs"}, {"removed": 2}),
            ("bump", "bump-corpus", {"corpus_id": "docs"}, {"version": 1}),
        ]:
            entries.served(caches)  # a put follows the latest miss
            entries.fill(caches)
            assert entries.served(caches) == entries.ALL
            assert api.call(route, **body) == reply
            assert entries.served(caches) == entries.LEFT_BY[rule]
        assert entries.served(caches, entries.GLOBEX) == entries.ALL


@pytest.mark.one_node
def test_with_the_database_down_reads_miss_writes_skip_and_purges_are_503(make_server, monkeypatch):
    monkeypatch.setattr("askonce.db.database.WAKE_S", 600)  # far longer than the client waits
    monkeypatch.setattr("askonce.server.keyring._OUTAGE_AFTER_S", 0)
    monkeypatch.setattr("askonce.server.keyring.REFRESH_EVERY_S", 0.1)
    (postgres := make_server()).start()
    upgrade(postgres.url)
    with in_thread(postgres.url) as server, Copies(server) as copies:
        api, browser = copies.api(), copies.browser(copies.key())
        api.store("apples")
        earlier = api.get("boots")
        postgres.stop(immediate=True)

        miss = api.get("apples")
        assert (miss["hit"], miss["reason"], miss["token"]) == (False, "database_unavailable", None)
        assert not api.put(miss)["stored"]
        assert api.put(earlier) == {"stored": False, "reason": "database_unavailable"}
        for failed in [
            api.send("purge/sources", sources=["policy"]),
            api.send("purge/corpus", corpus_id="docs"),
            api.send("report-wrong", hit_id="1-0"),
            api.http.get("/v1/cache/stats"),
            browser.get("/console/search"),
        ]:
            assert failed.status_code == 503
            assert "127.0.0.1" not in failed.text

        postgres.start()
        eventually(lambda: api.get("boots")["token"])
