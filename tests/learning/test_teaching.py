import random

import pytest

from askonce import Reason, SemanticCache
from askonce.comparators import equal
from tests.learning.world import LEARNING, ask_all, generate, hit_rate, questions, topic_of
from tests.support import ACME, answer


def test_a_budget_needs_a_comparator_and_a_sensible_size(open_cache):
    with pytest.raises(ValueError, match="needs a comparator"):
        open_cache(wrong_hit_budget=0.02)
    with pytest.raises(ValueError, match="wrong_hit_budget"):
        open_cache(**LEARNING | {"wrong_hit_budget": 2})


def test_it_is_cautious_at_first_and_its_comparator_may_take_the_question(open_cache, api, sql):
    seen = set()

    def compare(cached, fresh, *, question):
        seen.add(question)
        return equal(cached, fresh)

    async def compare_later(cached, fresh, *, question):
        return compare(cached, fresh, question=question)

    cache = open_cache(**LEARNING | {"comparator": compare if api == "sync" else compare_later})
    texts = questions(10, ["apples"])
    assert {result.reason for result in ask_all(cache, texts)[1:]} == {Reason.NOT_SURE}
    assert seen == set(texts[1:])
    assert sql("SELECT examples, groups, observations FROM askonce.learning") == [(10, 1, 9)]


def test_a_failed_comparison_teaches_nothing_and_is_counted(open_cache, sql):
    cache = open_cache(**LEARNING | {"comparator": lambda *_: "yes"})
    ask_all(cache, questions(4, ["apples"]))
    assert sql("SELECT examples, observations FROM askonce.learning") == [(1, 0)]
    counted = (
        "SELECT reason, sum(calls) FROM askonce.outcomes WHERE outcome = 'compared' GROUP BY 1"
    )
    assert sql(counted) == [("failed", 3)]


def test_comparisons_are_rate_limited(open_cache, sql):
    compared = []
    limited = {"comparator": lambda *_: compared.append(1) or True, "comparisons_per_minute": 2}
    ask_all(open_cache(**LEARNING | limited), questions(8, ["apples"]))
    assert len(compared) == 2
    assert sql("SELECT sum(calls) FROM askonce.outcomes WHERE reason ~ 'rate_limit'") == [(6,)]


def test_warmed_entries_are_served_and_groups_that_agree_merge(generous, sql):
    cache = generous()
    cache.warm(ACME, {text: generate(text) for text in questions(3, ["gloves"])})
    assert cache.get(ACME, questions(1, ["gloves"], seed=1)[0]).matched_question.endswith("gloves")
    assert sql("SELECT groups FROM askonce.learning") == [(9,)]
    ask_all(generous(threshold=0.999), questions(4, ["gloves"], seed=1))
    assert sql("SELECT groups FROM askonce.learning") == [(7,)]
    assert hit_rate(generous(), ["gloves"]) > 0.8


@pytest.mark.parametrize("api", ["sync"])
def test_audits_notice_when_neighbours_stop_sharing_answers(generous, monkeypatch):
    monkeypatch.setattr("askonce.semantic.learning.serving.AUDIT_RATE", 0.3)
    cache = generous()
    results = ask_all(cache, questions(50, seed=3), lambda text: answer(text, [topic_of(text)]))
    assert Reason.AUDITED in {result.reason for result in results}
    assert cache.wrong_hit_estimate().rate == 1
    assert not any(result.hit for result in results[-15:])


def test_comparisons_stop_where_nothing_ever_agrees(url):
    compared = []
    never = {"comparator": lambda *_: compared.append(1) or False}
    with SemanticCache(url=url, **LEARNING | never) as cache:
        ask_all(cache, questions(100), answer)
        compared.clear()
        ask_all(cache, questions(40, seed=1), answer)
    assert len(compared) < 25


def test_a_comparator_that_agrees_with_everything_is_not_believed(url):
    rng = random.Random(0)
    with SemanticCache(
        url=url, **LEARNING | {"comparator": lambda *_: rng.random() < 0.98}
    ) as cache:
        assert not any(result.hit for result in ask_all(cache, questions(90)))
