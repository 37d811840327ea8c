"""The hot statements use their index, even if they were planned while the tables were empty."""

import numpy as np
import pytest
from sqlalchemy import text

from askonce import SemanticCache
from askonce.db.statement import Statement
from askonce.runtime.steps import run
from tests.support import ACME, WORDS, answer, eventually

pytestmark = pytest.mark.one_node

ENTRIES = 3_000
ROUNDS = 20
TABLES = "('entries', 'entry_sources', 'sources', 'paraphrases', 'marks', 'wrong_pairs')"
BLOCKS_READ = f"""
    SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit)
    FROM pg_statio_user_tables WHERE relname IN {TABLES}"""
ROWS_READ = f"""
    SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname IN {TABLES})
        + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname IN {TABLES})"""


def work(cache, name):
    """One of each hot statement, with those inside the SQL functions and the cascades."""
    question = " ".join(f"{letter}{name}{letter}" for letter in "abcdef")
    miss = cache.get(ACME, question)
    cache.put(miss, answer("a", [name, "source 1"]))
    cache.get(ACME, f"{question} please")
    cache.flush()
    assert cache.get(ACME, f"{question} please").reason == "known_paraphrase"
    assert cache.lookup(ACME, miss._miss.vector) == "a"
    assert cache.put(miss, answer("replaced", [name]))


@pytest.mark.parametrize(
    "planned", ["new", "analyzed while empty", "analyzed with one row", "analyzed when full"]
)
def test_no_statement_reads_more_as_the_cache_grows(url, sql, planned):
    def reads():
        run(
            cache._engine.database.query(Statement(text("SELECT pg_stat_force_next_flush()::text")))
        )
        run(cache._engine.database.query(Statement(text("SELECT 1"))))
        return np.array([sql(ROWS_READ)[0][0], sql(BLOCKS_READ)[0][0]], float)

    for table in ["entries", "entry_sources", "sources", "paraphrases", "marks", "wrong_pairs"]:
        sql(f"ALTER TABLE askonce.{table} SET (autovacuum_enabled = false)")
    if planned == "analyzed while empty":
        sql("VACUUM ANALYZE")
    with SemanticCache(url=url, max_connections=1, **WORDS) as cache:
        cache._engine.backend.background._regular.clear()
        if planned == "analyzed with one row":
            cache.warm(ACME, {"one": answer()})
            sql("VACUUM ANALYZE")
        work(cache, "first")
        answers = [(f"q{n}", answer("a", [f"source {n}"])) for n in range(ENTRIES)]
        cache.warm(ACME, answers, vectors=np.random.default_rng(0).normal(size=(ENTRIES, 256)))
        sql("""INSERT INTO askonce.paraphrases
            SELECT tenant, scope_key, id, gen_random_uuid(), gen_random_uuid(), '', 1
            FROM askonce.entries""")
        sql("""INSERT INTO askonce.wrong_pairs
            SELECT tenant, gen_random_uuid(), namespace, 'en', question, answer, clock_timestamp()
            FROM askonce.entries""")
        [hint] = cache._engine.search.hints._hints.values()
        eventually(lambda: cache.lookup(ACME, np.ones(256)) or hint.table.size >= ENTRIES)
        if planned == "analyzed when full":
            sql("ANALYZE")
        sql("SELECT pg_stat_force_next_flush()")
        work(cache, "second")
        before = reads()
        for n in range(ROUNDS):
            work(cache, f"round{n}")
            if planned in ("new", "analyzed when full"):  # a purge is planned afresh each time
                assert cache.invalidate_source(f"round{n}", tenant="acme") == 1
        rows, blocks = (reads() - before) / ROUNDS
    assert 0 < rows < ENTRIES / 10
    assert blocks < 400


@pytest.mark.usefixtures("share_everything")
def test_explain_finds_the_nearest_by_sketch_when_many_lie_below_the_threshold(url):
    rng, asked = np.random.default_rng(0), np.eye(256)[0]
    vectors = asked + rng.normal(size=(ENTRIES, 256)) / 14  # about 0.66 similar to the question
    nearest = (vectors[:, 0] / np.linalg.norm(vectors, axis=1)).argmax()
    with SemanticCache(url=url, **WORDS | {"threshold": 0.9}) as cache:
        cache.warm(ACME, [(f"q{n}", answer()) for n in range(ENTRIES)], vectors=vectors)
        candidates = cache.explain(ACME, "something else", vector=asked)
    assert [each.passed for each in candidates] == [False] * 3
    assert candidates[0].question == f"q{nearest}"
