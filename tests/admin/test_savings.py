"""Savings in dollars, from an answer's cost to the views, `stats` and the report."""

import json

import pytest
from click.testing import CliRunner
from genai_prices import Usage, calc_price

from askonce import Cost
from askonce.backend.prices import list_price
from askonce.caches import BlockingCaches, Costed, RequestContext
from askonce.cli import main
from askonce.comparators import LLMJudge, report_cost
from tests.integrations.provider import serving
from tests.learning.world import LEARNING
from tests.support import ACME, GLOBEX, WORDS, answer

MILLION = 1_000_000
OURS = Cost(
    "ours-2026-01-31", input_tokens=3 * MILLION, output_tokens=MILLION, cached_tokens=MILLION
)
OUR_PRICE = ("prices", "set", "ours", "--input", 2, "--output", 10, "--cached", 1)  # $15 a call


@pytest.fixture
def askonce(url):
    def run(*arguments, exits=0):
        result = CliRunner().invoke(main, [*map(str, arguments), "--url", url])
        assert result.exit_code == exits, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


def hit(cache, scope, cost, times):
    question = f"Why {cost and cost.model}?"
    for _ in range(1 + times):
        cache.ask(scope, question, lambda _: answer(cost=cost))
    cache.flush()


def test_hits_save_the_list_price_by_tenant_and_model(open_cache, sql, askonce):
    cache, cost = open_cache(**WORDS), Cost("gpt-4o-2024-08-06", 1_200, 300, cached_tokens=1_000)
    hit(cache, ACME, cost, times=3)
    hit(cache, GLOBEX, cost, times=1)
    usage = Usage(input_tokens=1_200, output_tokens=300, cache_read_tokens=1_000)
    once = float(calc_price(usage, "gpt-4o").total_price)
    assert sql(
        "SELECT tenant, model, tokens_saved, dollars_saved FROM askonce.savings_by_model ORDER BY 1"
    ) == [
        ("acme", cost.model, 4_500, pytest.approx(3 * once)),
        ("globex", cost.model, 1_500, pytest.approx(once)),
    ]
    stats = askonce("stats", "--json")
    assert stats["total"]["dollars_saved"] == pytest.approx(4 * once)
    assert stats["busiest_tenants"][1]["dollars_saved"] == pytest.approx(once)


@pytest.mark.parametrize(
    "model",
    [
        *("openai/gpt-4o", "text-embedding-3-small", "models/gemini-2.5-pro"),
        *("claude-sonnet-4-5-20250929", "us.anthropic.claude-3-5-haiku-20241022-v1:0"),
    ],
)
def test_models_are_priced_under_the_names_that_providers_give_them(model):
    assert list_price(model).input > 0


def test_a_model_with_no_price_shows_until_it_is_given_one(cache, sql, askonce, tmp_path):
    hit(cache, ACME, OURS, times=2)
    hit(cache, ACME, None, times=1)
    total = askonce("stats", "--json")["total"]
    assert (total["dollars_saved"], total["unpriced_calls"]) == (None, 3)
    assert "models with no price" in askonce("stats")
    askonce(*OUR_PRICE)
    assert sql("SELECT sum(dollars_saved), sum(unpriced_calls) FROM askonce.savings") == [(30, 1)]
    askonce("report", page := tmp_path / "report.html")
    assert all(text in page.read_text() for text in ("$30.00", OURS.model, "(not recorded)"))
    askonce("prices", "reset", "ours")
    assert askonce("prices", "list", "--json") == []
    assert "input price" in askonce("prices", "set", "x", "--input", "nan", "--output", 1, exits=2)


def test_an_own_price_outlives_the_list_price_until_it_is_reset(cache, askonce):
    askonce("prices", "set", "gpt-4o", "--input", 1, "--output", 0)
    hit(cache, ACME, Cost("gpt-4o", MILLION), times=1)
    hit(cache, GLOBEX, Cost("gpt-4o-2024-08-06", MILLION), times=1)
    assert askonce("stats", "--json")["total"]["dollars_saved"] == 2
    askonce("prices", "reset", "gpt-4o")
    assert askonce("stats", "--json")["total"]["dollars_saved"] == 2 * list_price("gpt-4o").input


def test_savings_are_net_of_samples_and_the_judge(open_cache, askonce):
    hit(open_cache(**WORDS), ACME, OURS, times=3)
    with serving() as provider:
        provider.say = lambda _: "neither word, which still costs 20 and 10 tokens"
        sampling = open_cache(**WORDS, sample_rate=1, comparator=LLMJudge("small"), timeout_s=60)
        hit(sampling, ACME, OURS, times=1)
    askonce(*OUR_PRICE)
    askonce("prices", "set", "small", "--input", 50_000, "--output", 100_000)
    stats = askonce("stats", "--json")
    assert [list(row.values()) for row in stats["models"]] == [
        [OURS.model, 3, 12 * MILLION, 75, 30, 0, 45],
        ["small", 0, 0, 0, 0, 4, -4],
    ]
    assert stats["total"]["dollars_saved"] == 41


def test_the_cost_of_learning_with_your_own_comparator_is_counted(open_cache, sql):
    calls = []

    def comparator(cached, fresh):
        calls.append(report_cost(Cost("judge", 7, 1)))
        return True

    cache = open_cache(**LEARNING | {"comparator": comparator})
    for question in ("how do I return boots", "how do I return my boots"):
        cache.ask(ACME, question, lambda _: answer())
        cache.flush()
    cache.flush()
    spent = (
        "SELECT model, sum(input_tokens) FROM askonce.counters WHERE outcome = 'spent' GROUP BY 1"
    )
    assert sql(spent) == [("judge", 7 * len(calls))]


def test_an_export_keeps_the_cost(cache, sql, askonce, tmp_path):
    hit(cache, ACME, OURS, times=0)
    askonce("export", file := tmp_path / "export.jsonl")
    askonce("import", file, "--namespace", "copy")
    assert sql("SELECT cost FROM askonce.live_entries") == [(OURS._asdict(),)] * 2


def test_the_three_caches_record_savings_from_every_tier(url, sql, askonce):
    ctx, key = RequestContext("acme"), {"corpus_version": 0, "policy_version": "p"}
    with BlockingCaches(url) as first, BlockingCaches(url) as second:
        made = first.answer.get_or_compute(
            ctx, plan_hash="a", **key, compute=lambda: Costed(b"text", OURS)
        )
        first.answer.put_many(ctx, **key, values={"b": Costed(b"", OURS, 100), "c": b"free"})
        assert made == first.answer.get(ctx, plan_hash="a", **key) == b"text"
        for _tier in ("L1", "L0"):
            assert second.answer.get_many(ctx, plan_hashes=["b", "c"], **key) == [b"", b"free"]
    askonce(*OUR_PRICE)
    [(hits, dollars, seconds)] = sql(
        "SELECT sum(hits), sum(dollars_saved), sum(seconds_saved) FROM askonce.savings"
    )
    assert (hits, dollars) == (5, 45)
    assert seconds > 200  # `get_or_compute` timed its own


@pytest.mark.parametrize(
    "cost", [("gpt-4o", 1, 1), Cost("", 1), Cost("m", -1), Cost("m", 1, None), Cost("m", 1, 1, 2)]
)
def test_a_bad_cost_is_refused(cost):
    with pytest.raises(ValueError, match=r"cost|model|tokens"):
        answer(cost=cost)
