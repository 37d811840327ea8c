import json
import math

import psycopg
import pytest

from askonce import SemanticCache, UnavailableError
from askonce.admin.connection import Selection, reading
from askonce.admin.export import export_entries
from askonce.admin.restore import restore_export
from tests.support import ACME, GLOBEX, WORDS, Clock, answer

KEPT = """namespace, tenant, language, prompt_version, context_hash, embedder, dimensions,
    scope_key, question_key, question, answer, sources, metadata, tokens, seconds, sketch"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


@pytest.fixture
def export(url, file):
    def run(**selection):
        with reading(url) as connection, file.open("w", encoding="utf-8") as output:
            return export_entries(connection, Selection(**selection), output)

    return run


@pytest.fixture
def lose_everything(sql):
    """Empties the cache as a crash or a new server would, with no purge on record."""
    return lambda: sql("SET askonce.own_deletes = true; DELETE FROM askonce.entries")


def edit(file, line=0, **changes):
    records = [json.loads(text) for text in file.read_text().splitlines()]
    records[line].update(changes)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_round_trip_keeps_each_entry_whole(url, cache, sql, file, export, lose_everything):
    awkward = answer('  "code"\r\n\u2028😀\n', ["b", "a, c"], metadata={"k": [1, None]}, tokens=7)
    cache.ask(ACME, " can I return it ", lambda _: awkward, context={"plan": "pro"})
    cache.warm((" acme", "fr", "1.0"), {"où": answer("null", [], ttl_s=math.inf)})
    cache.warm(GLOBEX, {"???": answer()})  # has no vector
    with SemanticCache(0.99, url=url) as by_vector:
        by_vector.store(ACME, "", [3, 4, 0], "", ["a"])
        entries = f"SELECT {KEPT} FROM askonce.entries ORDER BY question"
        expiries = "SELECT nullif(expires_at, 'infinity') FROM askonce.entries ORDER BY question"
        before, expired_before = sql(entries), sql(expiries)
        assert export() == {"exported": 4}
        lose_everything()
        assert restore_export(url, file) == {"imported": 4}
        assert by_vector.lookup(ACME, [3, 4, 0]) == ""
    assert sql(entries) == before
    for [then], [now] in zip(expired_before, sql(expiries), strict=True):
        assert then is now is None or 0 <= (then - now).total_seconds() <= 1
    assert cache.get(ACME, "can I return it please", context={"plan": "pro"}).answer == awkward.text
    assert not cache.get(ACME, "can I return it").hit
    assert cache.invalidate_source("a, c") == 1


def test_vectors_that_share_a_question_all_come_back(cache, url, file, export, lose_everything):
    for n in range(500):
        cache.store(ACME, "q", [1, n], "an answer", [])
    cache.store(ACME, "q", [0, 1], "last", [])
    export()
    lose_everything()
    seen = []
    assert restore_export(url, file, progress=lambda *now: seen.append(now))["imported"] == 501
    assert (cache.invalidate_all(), seen) == (501, [(500, 501)])


def test_an_export_holds_only_what_is_live_and_selected(url, cache, file, export):
    cache.warm(ACME, {"live": answer(), "expired": answer(ttl_s=0), "huge": answer("é" * 10**6)})
    cache.warm(GLOBEX, {"theirs": answer()})
    with SemanticCache(clock=Clock(), url=url, **WORDS) as clocked:
        clocked.warm(ACME, {"clocked": answer()})
    assert export(tenant="acme") == {"exported": 1, "own_clock": 1, "too_large": 1}
    assert json.loads(file.read_text())["question"] == "live"


def test_reports_and_terms_come_back_unless_their_tenant_was_erased(cache, url, sql, file, export):
    stored = "can I return these boots"
    reported, with_a_term = f"{stored} tomorrow", f"{stored} abroad"
    for scope in (ACME, GLOBEX):
        cache.warm(scope, {stored: answer()})
        assert cache.report_wrong(cache.get(scope, reported)) == "blocked"
        cache.set_distinct_terms(scope[0], ["abroad"])
    assert export(tenant="acme") == {"exported": 1, "reports": 1, "term_lists": 1}
    export()
    cache.erase_tenant("globex")
    with SemanticCache(url=url, namespace="copy", **WORDS) as copy:
        copy.set_distinct_terms("acme", ["Pro"])
        counts = restore_export(url, file, namespace="copy")
        assert counts == {"imported": 1, "reports": 1, "term_lists": 1, "purged": 3}
        restore_export(url, file, namespace="copy")
        assert copy.get(ACME, reported).detail == "this pair was reported as wrong"
        assert not copy.get(ACME, with_a_term).hit
        assert copy.get(ACME, f"{stored} please").hit
        assert copy.distinct_terms("acme") == ["Pro", "abroad"]
    assert sql("SELECT tenant FROM askonce.wrong_pairs") == [("acme",)] * 2
    edit(file, matched_question=None)
    with pytest.raises(ValueError, match="line 1: matched_question"):
        restore_export(url, file)


def test_an_empty_export_imports_nothing(url, file, export):
    assert export() == restore_export(url, file) == {}


def test_what_expired_since_stays_dead(cache, url, file, export, lose_everything):
    cache.warm(ACME, {"a": answer(), "b": answer()})
    export()
    lose_everything()
    edit(file, expires_at="2020-01-01T00:00:00Z")
    assert restore_export(url, file, ignore_purges=True) == {"imported": 1, "expired": 1}
    assert not cache.get(ACME, "a").hit


def test_a_newer_answer_is_kept(cache, url, file, export):
    cache.warm(ACME, {"a": answer("old")})
    export()
    cache.warm(ACME, {"a": answer("new")})
    assert restore_export(url, file) == {"already_cached": 1}
    assert cache.get(ACME, "a").answer == "new"


def test_a_changed_source_is_refused_even_with_purges_ignored(cache, url, file, export):
    cache.sync_sources({"x": "1", "y": "1", "z": "1"}, tenant="acme")
    cache.warm(ACME, {id: answer(sources=[id]) for id in "xyz"})
    export()
    cache.invalidate_all()
    cache.sync_sources({"x": "1", "y": "2"}, tenant="acme")
    counts = restore_export(url, file, ignore_purges=True)
    assert counts == {"imported": 1, "source_outdated": 2}
    assert cache.get(ACME, "x").hit


PURGES = {
    "source": (lambda cache: cache.invalidate_source("x, y"), "ad"),
    "source of a tenant": (lambda cache: cache.invalidate_source("x, y", tenant="acme"), "a"),
    "unlisted source": (
        lambda cache: cache.invalidate_sources([*map(str, range(100)), "z"], tenant="acme"),
        "ab",
    ),
    "scope": (lambda cache: cache.invalidate_scope(ACME), "ac"),
    "prompt version": (lambda cache: cache.invalidate_prompt_version("v2"), "b"),
    "tenant": (lambda cache: cache.invalidate_tenant("globex"), "d"),
    "erased tenant": (lambda cache: cache.erase_tenant("acme"), "abc"),
    "entry": (lambda c: c.invalidate_entry(c.get(ACME, "c").entry_id, tenant="acme"), "c"),
    "new document": (lambda cache: cache.sync_sources(dict(HASHES, new="1"), tenant="acme"), "c"),
    "all": (lambda cache: cache.invalidate_all(), "abcd"),
}
HASHES = {"x, y": "1", "z": "1"}


@pytest.mark.parametrize("kind", PURGES)
def test_what_was_purged_since_stays_purged(cache, url, sql, file, export, lose_everything, kind):
    purge, covered = PURGES[kind]
    cache.invalidate_all()  # this one and the sync are older than the entries
    cache.sync_sources(HASHES, tenant="acme")
    cache.warm(ACME, {"a": answer(sources=["x, y"]), "c": answer(sources=[])})
    cache.warm(("acme", "en", "v2"), {"b": answer(sources=["z"])})
    cache.warm(GLOBEX, {"d": answer(sources=["x, y"])})
    export()
    lose_everything()
    restore_export(url, file)  # which gives them new ids
    purge(cache)
    lose_everything()
    for namespace in ("default", "copy"):
        assert restore_export(url, file, namespace=namespace)["purged"] == len(covered)
        back = sql("SELECT question FROM askonce.entries WHERE namespace = %s", namespace)
        assert {question for (question,) in back} == set("abcd") - set(covered)


@pytest.mark.one_node
def test_a_plain_delete_covers_its_scope(cache, url, sql, file, export, lose_everything):
    for scope in (ACME, GLOBEX, ("acme", "en", "v2")):
        cache.warm(scope, {"a": answer()})
    export()
    sql("DELETE FROM askonce.entries WHERE tenant = 'acme' AND prompt_version = 'v1'")
    lose_everything()
    assert restore_export(url, file) == {"imported": 2, "purged": 1}
    assert not cache.get(ACME, "a").hit


def test_a_purge_that_was_open_during_the_export_counts(url, cache, file, export):
    cache.warm(ACME, {"a": answer()})
    with psycopg.connect(url) as other:
        cache.invalidate_source("policy", connection=other)
        assert export() == {"exported": 1}
    assert restore_export(url, file) == {"purged": 1}


def test_a_purge_during_the_import_counts(cache, url, file, export, lose_everything):
    cache.warm(ACME, {f"question {n}": answer() for n in range(502)})
    export()
    lose_everything()
    counts = restore_export(url, file, progress=lambda *_: cache.invalidate_source("policy"))
    assert counts == {"imported": 500, "purged_since_miss": 2}
    assert cache.invalidate_all() == 0


def test_a_tenant_erased_during_the_import_gets_no_reports_or_terms_back(
    cache, url, sql, file, export, monkeypatch
):
    monkeypatch.setattr("askonce.admin.bulk_write._ROWS_AT_ONCE", 1)
    cache.warm(ACME, {"can I return these boots": answer()})
    for word in ("tomorrow", "abroad"):
        cache.report_wrong(cache.get(ACME, f"can I return these boots {word}"))
    cache.set_distinct_terms("acme", ["Pro"])
    export()

    def erase_once(done, _total):
        if done == 1:
            cache.erase_tenant("acme")

    counts = restore_export(url, file, progress=erase_once)
    assert counts == {"reports": 1, "purged": 2, "purged_since_miss": 1}
    assert sql("SELECT 1 FROM askonce.wrong_pairs UNION SELECT 1 FROM askonce.distinct_terms") == []


def test_an_export_older_than_the_purge_log_is_in_doubt(cache, url, file, export, lose_everything):
    cache.warm(ACME, {"a": answer(ttl_s=math.inf)})
    export()
    lose_everything()
    edit(file, exported_at="2020-01-01T00:00:00Z")
    assert restore_export(url, file) == {"purged": 1}


@pytest.mark.one_node
def test_a_write_that_fails_stops_the_import(cache, url, sql, file, export, lose_everything):
    cache.warm(ACME, {"a": answer()})
    export()
    lose_everything()
    sql("ALTER TABLE askonce.entries ADD CHECK (false)")
    with pytest.raises(UnavailableError, match="stopped after 0 entries"):
        restore_export(url, file)


def test_one_bad_line_writes_nothing(cache, url, file, export, lose_everything):
    cache.warm(ACME, {f"question {n}": answer() for n in range(501)}, vectors=[[1]] * 501)
    export()
    lose_everything()
    good = file.read_text()
    for changes, cause in [
        ({"vector": "AAAA"}, "vector cannot be read"),
        ({"vector": "AAAAAA=="}, "zero vector"),
        ({"expires_at": None}, "no value for expires_at"),
        ({"expires_at": "2099-01-01"}, "no time zone"),
        ({"context_hash": "abc"}, "context_hash cannot be read"),
        ({"sources": 3}, "sources must be"),
        ({"answer": "\0"}, "NUL"),
        ({"namespace": "other"}, "second namespace"),
        ({"askonce_export": 2}, "version 1"),
    ]:
        file.write_text(good)
        edit(file, -1, **changes)
        with pytest.raises(ValueError, match=f"line 501: .*{cause}"):
            restore_export(url, file)
    file.write_text(good[:-20])
    with pytest.raises(ValueError, match="line 501: invalid JSON"):
        restore_export(url, file)
    assert cache.invalidate_all() == 0
