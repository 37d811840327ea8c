import json
from pathlib import Path

import pytest

from askonce import SemanticCache
from askonce.backend import purges
from askonce.caches import Caches, RequestContext
from askonce.runtime.steps import Sleep
from tests.support import ACME, GLOBEX, WORDS, answer

EMBEDDER = WORDS["embedder"]
IN_ACME = ("--scope", *ACME, "--embedder", f"{__name__}:EMBEDDER")
BY_WORDS = (*IN_ACME, "--threshold", 0.8, "--no-check")


@pytest.fixture
def cache(url, share_everything):
    with SemanticCache(url=url, **WORDS) as cache:
        cache.warm(ACME, {"can I return it": answer("Yes"), "is it 100% free": answer("No", ["x"])})
        cache.warm(("acme", "en", "v2"), {"is it new": answer(sources=[])})
        cache.warm(GLOBEX, {"who are you": answer()})
        yield cache


@pytest.fixture
def as_json(askonce):
    return lambda *arguments, **options: json.loads(askonce(*arguments, "--json", **options).stdout)


def questions(entries):
    return [entry["question"] for entry in entries]


def test_stats(askonce, as_json, cache):
    cache.get(ACME, "can I return it")
    cache.get(ACME, "something else")
    cache.flush()
    assert as_json("stats")["total"].items() >= {"hit_rate": 0.5, "entries": 4}.items()
    table = askonce("stats").stdout
    assert all(text in table for text in ("50.0%", "globex", "no_match", "not measured"))
    assert "No lookups" in askonce("stats", "--namespace", "other").stdout


def test_entries_are_listed_and_searched(askonce, as_json, cache):
    cache.get(ACME, "can I return it")
    cache.flush()
    for arguments, found in [
        (["list", "--limit", 1], ["who are you"]),
        (["list", "--limit", 1, "--order", "hits"], ["can I return it"]),
        (["list", "--tenant", "acme", "--source", "policy"], ["can I return it"]),
        (["list", "--prompt-version", "v2"], ["is it new"]),
        (["list", "--language", "fr"], []),
        (["search", "%"], ["is it 100% free"]),
        (["search", "YES"], ["can I return it"]),
    ]:
        assert questions(as_json("entries", *arguments)) == found
    assert "No such entries" in askonce("entries", "search", "_", exits=1).stdout


def test_an_id_from_the_table_shows_its_entry(askonce, as_json, cache):
    id = cache.get(ACME, "can I return it please").entry_id
    cache.flush()
    assert str(id) in askonce("entries", "list").stdout
    assert "can I return it please" in askonce("entries", "show", id).stdout
    assert as_json("entries", "show", id).items() >= {"id": str(id), "answer": "Yes"}.items()
    assert "no live entry" in askonce("entries", "show", id, "--tenant", "globex", exits=1).stderr


def test_users_text_cannot_steer_the_terminal(askonce, cache):
    hostile = "\x1b[2J\x9b[red]\u202e"
    scope = (hostile, "en", "v1")
    cache.warm(scope, {f"a {hostile}": answer(hostile, [hostile], ttl_s=float("inf"))})
    lookup = (f"a {hostile}", *BY_WORDS, "--scope", *scope)
    for arguments in [
        ("entries", "list"),
        ("entries", "show", cache.get(scope, f"a {hostile}").entry_id),
        ("ask", *lookup),
        ("explain", *lookup),
        ("stats",),
        ("export",),
    ]:
        printed = askonce(*arguments).stdout
        assert not set("\x1b\x9b\u202e") & set(printed)
        assert "[2J" in printed


def test_ask_looks_up_and_stores_only_what_it_is_given(askonce, as_json):
    assert "no_match" in askonce("ask", "can I return it", *BY_WORDS, exits=1).stdout
    store = ("ask", "can I return it", *BY_WORDS, "--source", "policy", "--answer")
    assert as_json(*store, "Yes")["stored"]
    assert not as_json(*store, "No")["stored"]
    hit = as_json("ask", "can I return it please", *BY_WORDS)
    assert (hit["answer"], hit["sources"]) == ("Yes", ["policy"])
    askonce("ask", "can I return it", *BY_WORDS, "--context", '{"plan": "pro"}', exits=1)
    askonce(*store, "No", "--refresh")
    assert as_json("ask", "can I return it", *BY_WORDS)["answer"] == "No"


def test_explain_says_why_and_counts_nothing(askonce, as_json, cache, sql):
    [candidate] = as_json("explain", "can I return it please", *BY_WORDS)
    assert (candidate["question"], candidate["passed"]) == ("can I return it", True)
    assert "below the threshold" in askonce("explain", "can I sell it", *BY_WORDS, exits=1).stdout
    assert "No stored question" in askonce("explain", "bananas", *BY_WORDS, exits=1).stdout
    assert sql("TABLE askonce.hit_rates") == []


@pytest.mark.parametrize(
    ("arguments", "count", "asks"),
    [
        (["source", "policy", "x"], 3, False),
        (["source", "policy", "--tenant", "acme"], 1, False),
        (["entry", "ID", "--tenant", "acme"], 1, False),
        (["scope", *ACME], 2, True),
        (["prompt-version", "v1"], 3, True),
        (["tenant", "acme"], 3, True),
        (["erase-tenant", "globex"], 1, True),
        (["all"], 4, True),
        (["sync", "sources.csv", "--tenant", "globex"], 1, True),
    ],
)
def test_purge(askonce, as_json, cache, sql, arguments, count, asks):
    Path("sources.csv").write_text("source,hash\npolicy,1\n")
    id = cache.get(ACME, "can I return it").entry_id
    purge = ["purge", *(id if argument == "ID" else argument for argument in arguments)]
    assert as_json(*purge, "--dry-run") == {"entries": count, "dry_run": True}
    if asks:
        assert f": {count} entr" in askonce(*purge, input="n\n", exits=1).stderr
        askonce(*purge, exits=1)  # nobody is there to answer
    assert cache.invalidate_all(dry_run=True) == 4
    assert f"Purged {count} " in askonce(*purge, input="y\n").stdout
    assert cache.invalidate_all(dry_run=True) == 4 - count
    assert set(sql("SELECT application FROM askonce.purges")) == {("askonce command (sam)",)}


@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        (["model", "m", "1"], "embeddings VALUES ('t', 'default', 'm', '1', 'h'"),
        (["corpus", "c"], "retrievals VALUES ('t', 'default', 1, 'h', '{c}'"),
        (["policy", "p"], "answers VALUES ('t', 'default', 'p', 1, 'h', '{c}'"),
    ],
)
def test_the_other_caches_are_purged_too(as_json, sql, arguments, row):
    sql(f"INSERT INTO askonce.{row}, NULL, now(), now(), 7, '')")
    for flag, removed in [("--dry-run", 1), ("--yes", 1), ("--yes", 0)]:
        assert as_json("purge", *arguments, "--tenant", "t", flag)["entries"] == removed


async def test_a_purged_corpus_is_gone_from_l0_when_the_command_returns(askonce, url, monkeypatch):
    waits = []
    monkeypatch.setattr(purges, "Sleep", lambda seconds: waits.append(seconds) or Sleep(seconds))
    context, key = RequestContext(tenant_id="acme"), {"plan_hash": "h", "corpus_version": 0}
    async with Caches(url=url) as caches:
        await caches.retrieval.put(context, **key, value=[])
        assert await caches.retrieval.get(context, **key) is not None
        askonce("purge", "corpus", "docs", "--tenant", "acme", "--yes")
        assert await caches.retrieval.get(context, **key) is None
    assert sum(waits) >= purges.L0_LEASE_S


def test_only_a_given_size_evicts(askonce, as_json, cache, sql):
    cache.close()
    sql("UPDATE askonce.entries SET size = 3e9")  # the application chose a huge budget
    sql("UPDATE askonce.entries SET expires_at = now() WHERE tenant = 'globex'")
    assert as_json("sweep") == {"entries": 1}
    assert as_json("sweep", "--max-size-mb", 1, "--cache", "answer") == {"entries": 0}
    assert as_json("sweep", "--max-size-mb", 7000) == {"entries": 1}


def test_export_then_import(askonce, as_json, cache):
    assert "Exported 4 entries" in askonce("export", "saved.jsonl").stderr
    assert len(askonce("export", "--tenant", "globex").stdout.splitlines()) == 1
    cache.invalidate_tenant("acme")
    assert "Skipped 3: purged" in askonce("import", "saved.jsonl").stdout
    counts = as_json("import", "saved.jsonl", "--ignore-purges")
    assert counts == {"imported": 3, "skipped": {"already_cached": 1}}


def test_faqs_are_served_by_the_default_cache(askonce, url):
    Path("faqs.csv").write_text("question,answer\nCan I return opened earphones?,No.\n")
    assert "give --scope" in askonce("import", "faqs.csv", exits=2).stderr
    assert "Imported 1 entry" in askonce("import", "faqs.csv", "--scope", *ACME).stdout
    assert "No." in askonce("ask", "Can opened earphones be returned?", "--scope", *ACME).stdout
    why = askonce("explain", "Can I return unopened earphones?", "--scope", *ACME, exits=1)
    assert "'unopened'" in why.stdout.partition("Because")[2]


def test_report(askonce, cache):
    askonce("report")
    assert "globex" in Path("askonce-report.html").read_text(encoding="utf-8")


def test_doctor(askonce, as_json):
    assert as_json("doctor")[0]["status"] == "ok"
    assert "CREATE ROLE" in askonce("doctor", "--role", "absent", exits=1).stdout
    grants = askonce("doctor", "--grants", "--role", "reader", "--read-only").stdout
    assert grants.startswith("GRANT")
    assert "DELETE" not in grants
