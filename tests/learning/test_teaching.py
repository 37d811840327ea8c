import random
import threading

import pytest

from askonce import Reason, SemanticCache
from askonce.comparators import equal
from askonce.semantic.learning.audits import Audit, Auditor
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


@pytest.mark.parametrize("api", ["sync"])
def test_lessons_that_a_slow_comparator_has_no_room_for_are_counted(open_cache, sql, monkeypatch):
    monkeypatch.setattr("askonce.semantic.learning.teaching._MOST_WAITING", 2)
    go_on, asked = threading.Event(), threading.Event()
    cache = open_cache(**LEARNING | {"comparator": lambda *_: asked.set() or go_on.wait(30)})
    first, second, *rest = questions(7, ["apples"])
    ask_all(cache, [first])
    cache.ask(ACME, second, generate)
    assert asked.wait(30)
    for text in rest:
        cache.ask(ACME, text, generate)
    go_on.set()
    cache.flush()
    assert sql("SELECT sum(calls) FROM askonce.outcomes WHERE reason ~ 'waiting'") == [(3,)]


@pytest.mark.parametrize("api", ["sync"])
def test_answers_do_not_join_an_example_that_has_expired(open_cache, sql, monkeypatch):
    monkeypatch.setattr("askonce.semantic.learning.learner._PRUNE_AFTER_S", 0)
    cache, (expiring, *later) = open_cache(**LEARNING), questions(4, ["apples"])
    ask_all(cache, [*questions(1, ["boots"]), expiring])
    for table in ("entries", "examples"):
        sql(f"UPDATE askonce.{table} SET expires_at = now() WHERE question = %s", expiring)
    cache.sweep()
    ask_all(cache, later)
    assert sql("SELECT examples, groups FROM askonce.learning") == [(4, 2)]


@pytest.mark.parametrize("api", ["sync"])
def test_an_audit_whose_answer_is_personal_counts_as_a_wrong_hit(generous, monkeypatch):
    monkeypatch.setattr(Auditor, "draw", lambda *_, **__: Audit(40, is_sample=True))
    cache = generous()
    [result] = ask_all(cache, questions(1, seed=7), lambda _: answer("yours", personal=True))
    assert (result.reason, cache.wrong_hit_estimate().wrong) == (Reason.AUDITED, 1)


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
    monkeypatch.setattr("askonce.semantic.learning.audits.AUDIT_RATE", 0.3)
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
