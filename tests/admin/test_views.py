import re
from pathlib import Path

import pytest

from askonce import SemanticCache
from tests.support import ACME, GLOBEX, WORDS, answer

DOCS = Path(__file__).parents[2] / "docs"


def test_every_view_has_a_comment_and_a_place_in_the_manual(sql):
    views = sql("""SELECT relname, obj_description(oid) FROM pg_class
        WHERE relnamespace = 'askonce'::regnamespace AND relkind = 'v'""")
    assert len(views) >= 10
    for name, comment in views:
        assert comment, name
        assert f"| `{name}` |" in (DOCS / "operations.md").read_text(encoding="utf-8")


def test_expired_entries_are_not_live_but_still_take_room(cache, sql):
    cache.warm(ACME, {"a": answer(sources=["x", "y"]), "b": answer(sources=["x"])})
    cache.warm(ACME, {"old": answer(sources=["x", "z"], ttl_s=0)})
    cache.warm(GLOBEX, {"c": answer(sources=["x"])})
    assert sql("SELECT question, sources FROM askonce.live_entries ORDER BY 1") == [
        ("a", ["x", "y"]),
        ("b", ["x"]),
        ("c", ["x"]),
    ]
    assert sql(
        "SELECT tenant, source_id, entries FROM askonce.source_dependants ORDER BY 1, 2"
    ) == [
        ("acme", "x", 2),
        ("acme", "y", 1),
        ("acme", "z", 0),
        ("globex", "x", 1),
    ]
    [(size,)] = sql("SELECT sum(size) FROM askonce.entries WHERE tenant = 'acme'")
    sizes = sql("SELECT cache, entries, expired, bytes FROM askonce.sizes WHERE tenant = 'acme'")
    assert sizes == [("semantic", 2, 1, size)]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("embedding", "embeddings VALUES ('t', 'n', 'm', '1', 'h', NULL, now(), now(), 7, '')"),
        ("retrieval", "retrievals VALUES ('t', 'n', 1, 'h', '{}', NULL, now(), now(), 7, '')"),
        ("answer", "answers VALUES ('t', 'n', 'p', 1, 'h', '{}', NULL, now(), now(), 7, '')"),
    ],
)
def test_sizes_cover_the_other_caches(sql, name, row):
    sql(f"INSERT INTO askonce.{row}")
    assert sql("TABLE askonce.sizes") == [("n", "t", name, 1, 0, 7)]


def test_lookups_and_savings_are_summed_over_instances(url, cache, sql):
    cache.ask(ACME, "can I return it", lambda _: answer(tokens=100))
    cache.get(ACME, "can I return it")
    cache.flush()
    with SemanticCache(url=url, **WORDS) as other:
        other.get(ACME, "can I return it")
        other.get(ACME, "can I return it please")
    assert sql("SELECT sum(hits), sum(misses) FROM askonce.hit_rates") == [(3, 1)]
    assert sql("SELECT sum(hits), sum(tokens_saved) FROM askonce.savings") == [(3, 300)]
    assert set(sql("SELECT outcome, reason, sum(calls) FROM askonce.outcomes GROUP BY 1, 2")) == {
        ("hit", "exact", 2),
        ("hit", "similar", 1),
        ("miss", "no_match", 1),
        ("stored", "", 1),
    }


def test_hit_rates_go_by_the_hour(count, sql):
    count("miss", "no_match", 5, hours_ago=1)
    count("miss", "no_match", 1)
    count("hit", "exact", 3)
    assert sql("SELECT hit_rate FROM askonce.hit_rates ORDER BY hour") == [(0,), (0.75,)]


def test_a_near_miss_shows_both_questions(url, sql):
    with SemanticCache(url=url, verifier=lambda *_: False, **WORDS) as cache:
        cache.ask(ACME, "can I return it", lambda _: answer("yes"))
        cache.ask(ACME, "can I return it late", lambda _: answer("no"))
    [pair] = sql("SELECT question, nearest_question, same_answer FROM askonce.near_misses")
    assert pair == ("can I return it late", "can I return it", False)
    [why] = sql("SELECT similarity, reason FROM askonce.near_misses")
    assert why == (pytest.approx(0.894, abs=1e-3), "the verifier said no")


@pytest.mark.parametrize(
    ("wrong", "samples", "low", "high"),
    [(10, 100, 0.0552, 0.1744), (0, 20, 0, 0.1611), (20, 20, 0.8389, 1)],
)
def test_the_wrong_hit_estimate_has_a_wilson_interval(count, sql, wrong, samples, low, high):
    count("sample", "disagreed", wrong, hours_ago=30)
    count("sample", "agreed", samples - wrong)
    count("sample", "disagreed", 500, hours_ago=8 * 24)
    [found] = sql("SELECT samples, estimate, low, high FROM askonce.wrong_hits")
    assert found == pytest.approx((samples, wrong / samples, low, high), abs=1e-4)


def test_recent_purges_say_who_and_what_newest_first(cache, sql):
    cache.warm(ACME, {"a": answer()})
    cache.invalidate_source("policy")
    sql("SET application_name = 'night shift'")
    sql("SELECT askonce.purge_scope('default', 'acme')")
    [(role,)] = sql("SELECT session_user")
    assert sql("SELECT kind, target, entries, role, application FROM askonce.recent_purges") == [
        ("scope", "* / *", 0, role, "night shift"),
        ("source", "policy", 1, role, "askonce"),
    ]


def test_every_ready_query_finds_something(url, sql):
    with SemanticCache(url=url, verifier=lambda a, b: "late" not in a + b, **WORDS) as cache:
        for question in ["can I return it", "can I return it please", "can I return it late"]:
            cache.ask(ACME, question, lambda _: answer(sources=["returns-policy"], tokens=9))
        cache.ask(ACME, "where is my parcel", lambda _: answer(personal=True))
        cache.warm(ACME, {"a refund by cheque": answer(sources=[]), "a voucher": answer()})
        cache.invalidate_source("prices")
        cache.report_wrong(cache.get(ACME, "can I return it now"))
    with SemanticCache(url=url, sample_rate=1, **WORDS) as cache:
        cache.ask(ACME, "can I return it", lambda _: answer("something else entirely"))
    script = (DOCS.parent / "examples" / "queries.sql").read_text(encoding="utf-8")
    queries = re.findall(r"^SELECT.*?;$", script, re.DOTALL | re.MULTILINE)
    assert len(queries) > 10
    for query in queries:
        assert sql(query) not in ([], [(0,)]), query
