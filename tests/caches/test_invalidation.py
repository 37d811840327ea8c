"""What each rule removes and what it leaves hot, in every tier and on every instance."""

import time

import psycopg
import pytest

from askonce import SemanticCache
from askonce.backend.purges import L0_LEASE_S
from askonce.caches import Caches, ChunkRef, MemoryAnswerCache, MemoryRetrievalCache, Settings
from askonce.db.migrate import engine_for
from tests.caches.entries import (
    ACME,
    ALL,
    GLOBEX,
    KEYS,
    LEFT_BY,
    VALUES,
    fill,
    get,
    invalidate,
    put,
    served,
)
from tests.support import eventually


def providers(embedding, retrieval, answer):
    chosen = {"embedding": embedding, "retrieval": retrieval, "answer": answer}
    return Settings.from_dict({name: {"provider": each} for name, each in chosen.items()})


@pytest.fixture
def reader(open_caches):
    """Another instance, with two tenants' entries in its L0."""
    reader = open_caches()
    fill(reader, ACME)
    fill(reader, GLOBEX)
    return reader


@pytest.mark.parametrize("rule", LEFT_BY)
def test_once_a_call_returns_no_instance_serves_what_it_removed(open_caches, reader, rule):
    writer, elsewhere = open_caches(), open_caches(namespace="elsewhere")
    fill(elsewhere)
    assert served(writer) == served(reader) == ALL  # which also renews their leases
    invalidate(writer, rule)
    assert served(reader) == served(writer) == LEFT_BY[rule]
    assert served(reader, GLOBEX) == served(elsewhere) == ALL


@pytest.mark.parametrize(
    "settings",
    [
        providers("memory", "memory", "memory"),
        providers("postgres", "memory", "postgres"),
        providers("memory", "postgres", "memory"),
    ],
)
def test_the_rules_hold_whatever_the_providers(open_caches, settings):
    caches = open_caches(settings=settings)
    fill(caches, GLOBEX)
    for rule, left in LEFT_BY.items():
        fill(caches)
        removed = invalidate(caches, rule)
        assert served(caches) == left
        assert rule in ("bump", "erase") or removed == len(ALL - left)
    assert served(caches, GLOBEX) == ALL


async def test_a_standalone_memory_cache_takes_its_answers_along():
    answers = MemoryAnswerCache()
    for corpus in ("docs", "wiki"):
        key = {**KEYS["answer"], "plan_hash": corpus}
        await answers.put(ACME, **key, value=b"a", corpus_id=corpus)
    assert (
        await MemoryRetrievalCache(answers=answers).invalidate_corpus(ACME, corpus_id="docs") == 1
    )
    assert await answers.get(ACME, **key) == b"a"


def test_an_entry_belongs_to_its_corpus_to_those_it_cites_or_if_unknown_to_all(caches):
    elsewhere = [ChunkRef("chunk", "document", "wiki", 1.0)]
    put(caches, "retrieval", plan_hash="cites", corpus_id="wiki")
    put(caches, "retrieval", plan_hash="unknown", corpus_id=None, value=elsewhere)
    put(caches, "retrieval", plan_hash="other", corpus_id="wiki", value=elsewhere)
    put(caches, "answer", plan_hash="unknown", corpus_id=None)
    put(caches, "answer", plan_hash="other", corpus_id="wiki")
    assert invalidate(caches, "corpus") == 3
    for name in ("retrieval", "answer"):
        assert [h for h in ("cites", "unknown", "other") if get(caches, name, plan_hash=h)] == [
            "other"
        ]


@pytest.mark.parametrize("provider", ["postgres", "memory"])
def test_a_value_computed_across_an_invalidation_is_returned_but_not_stored(open_caches, provider):
    caches = open_caches(settings=providers(provider, provider, provider))
    for rule, name, options, stored in [
        ("model", "embedding", {}, False),
        ("bump", "embedding", {}, True),
        ("corpus", "retrieval", {}, False),
        ("corpus", "answer", {"corpus_id": "docs"}, False),
        ("policy", "answer", {}, False),
        ("erase", "answer", {}, False),
        ("corpus", "answer", {"corpus_id": "wiki"}, True),
        ("policy", "retrieval", {}, True),
    ]:

        def compute(rule=rule, name=name):
            invalidate(caches, rule)
            return VALUES[name]

        value = getattr(caches, name).get_or_compute(ACME, **KEYS[name], **options, compute=compute)
        assert value == VALUES[name]
        assert (get(caches, name) is not None) == stored, (rule, name)


@pytest.mark.parametrize("rule", LEFT_BY)
def test_a_purge_commits_or_rolls_back_with_the_callers_transaction(url, reader, rule):
    with psycopg.connect(url) as connection:
        invalidate(reader, rule, connection=connection)
        connection.rollback()
        assert served(reader) == ALL
        invalidate(reader, rule, connection=connection)
        invalidate(reader, "model", GLOBEX)  # a later transaction commits first, and is seen first
        assert served(reader) == ALL
    eventually(lambda: served(reader) == LEFT_BY[rule])


def test_nothing_is_stored_behind_an_open_purge(url, caches, counted):
    with psycopg.connect(url) as connection:
        invalidate(caches, "bump", connection=connection)
        fill(caches)
    assert served(caches) == {"embedding"}
    assert counted(caches, "answer")["skipped", "purge_in_progress"] == 1


@pytest.mark.parametrize(
    ("statement", "left"),
    [
        ("SELECT askonce.purge_model('default', 'acme', 'bge', '1')", LEFT_BY["model"]),
        ("SELECT askonce.bump_corpus('default', 'acme', 'docs')", LEFT_BY["bump"]),
        ("SELECT askonce.purge_policy('default', 'acme', 'p1')", LEFT_BY["policy"]),
        *(
            pytest.param(statement, left, marks=pytest.mark.one_node)
            for statement, left in [
                ("DELETE FROM askonce.embeddings WHERE tenant = 'acme'", ALL - {"embedding"}),
                ("DELETE FROM askonce.retrievals", ALL - {"retrieval"}),
                ("TRUNCATE askonce.answers", ALL - {"answer"}),
            ]
        ),
    ],
)
def test_a_purge_in_sql_reaches_l0(sql, reader, statement, left):
    assert served(reader) == ALL
    sql(statement)
    eventually(lambda: served(reader) == left)


def test_the_semantic_cache_erases_a_tenant_from_these_caches_too(url, reader):
    with SemanticCache(url=url) as semantic:
        semantic.erase_tenant("acme")
    eventually(lambda: not served(reader))
    assert served(reader, GLOBEX) == ALL


def test_versions_rise_for_each_tenant_and_corpus(caches):
    assert caches.corpus_version(ACME, corpus_id="docs") == 0
    assert [invalidate(caches, "bump") for _ in range(2)] == [1, 2]
    assert caches.corpus_version(ACME, corpus_id="docs") == 2
    assert caches.corpus_version(ACME, corpus_id="wiki") == 0
    assert caches.corpus_version(GLOBEX, corpus_id="docs") == 0


def test_a_version_never_comes_round_again(caches, sql):
    versions = [caches.corpus_version(ACME, corpus_id="docs")]
    for change in [
        lambda: invalidate(caches, "erase"),
        lambda: invalidate(caches, "bump"),
        lambda: sql("DELETE FROM askonce.corpus_versions"),
        lambda: invalidate(caches, "bump"),
        lambda: invalidate(caches, "erase"),
    ]:
        change()
        versions.append(caches.corpus_version(ACME, corpus_id="docs"))
    assert versions == sorted(set(versions))
    assert sql("SELECT * FROM askonce.corpus_versions") == []


def test_a_bump_joins_a_sqlalchemy_transaction(url, caches):
    with engine_for(url).begin() as connection:
        assert invalidate(caches, "bump", connection=connection) == 1
        assert caches.corpus_version(ACME, corpus_id="docs") == 0
    assert caches.corpus_version(ACME, corpus_id="docs") == 1


async def test_a_bump_joins_an_async_transaction(url):
    async with Caches(url) as caches, await psycopg.AsyncConnection.connect(url) as connection:
        assert await caches.bump_corpus(ACME, corpus_id="docs", connection=connection) == 1
        await connection.rollback()
        assert await caches.corpus_version(ACME, corpus_id="docs") == 0


@pytest.mark.usefixtures("long_lease")
def test_an_answer_is_not_built_from_a_copy_that_l0_has_yet_to_drop(caches, sql):
    put(caches, "retrieval")
    sql("SELECT askonce.purge_corpus('default', 'acme', 'docs')")
    assert get(caches, "retrieval")

    def compute():
        return b"stale" if get(caches, "retrieval") else b"fresh"

    assert caches.answer.get_or_compute(ACME, **KEYS["answer"], compute=compute) == b"fresh"


@pytest.mark.usefixtures("long_lease")
def test_nor_is_one_that_follows_a_plain_get(caches, sql):
    assert get(caches, "answer") is None  # which leaves a snapshot for the next miss to reuse
    put(caches, "retrieval")
    sql("SELECT askonce.purge_corpus('default', 'acme', 'docs')")
    assert get(caches, "retrieval")
    assert get(caches, "answer") is None
    assert get(caches, "retrieval") is None


def test_a_purge_that_is_logged_before_its_rows_are_gone_still_reaches_l0(reader, sql):
    """Plays the moment between a coordinator's commit and its worker's."""
    sql("""
        SELECT pg_advisory_lock(askonce.unfinished_key(pg_current_xact_id())),
            askonce.log_purge('default', 'acme', 'policy', 'p1', 1)
    """)
    time.sleep(L0_LEASE_S)
    assert served(reader) == ALL
    sql("SET askonce.own_deletes = true; DELETE FROM askonce.answers")
    sql("SELECT pg_advisory_unlock_all()")
    time.sleep(L0_LEASE_S)
    assert served(reader) == LEFT_BY["policy"]


def test_a_purge_behind_thousands_of_others_is_not_overlooked(reader, sql):
    sql("SELECT askonce.log_purge('default', 'x', 'entry', '', 0) FROM generate_series(1, 3000)")
    invalidate(reader, "policy")
    assert served(reader) == LEFT_BY["policy"]
