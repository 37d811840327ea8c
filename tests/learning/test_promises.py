"""What must hold in a scope that has learned to be generous."""

import pytest

from askonce import Reason
from askonce.matching import Verdict
from tests.learning.world import WORDS, ask_all, embed, generate, hit_rate, questions
from tests.support import ACME, GLOBEX, answer

[APPLES] = questions(1, ["apples"], seed=7)


def test_a_new_instance_serves_what_was_learned_but_not_to_another_tenant(generous, sql):
    cache = generous()
    result = cache.get(ACME, APPLES)
    assert (result.reason, result.answer) == (Reason.LEARNED, "all about apples")
    assert cache.explain(ACME, APPLES)[0].entry_id == result.entry_id
    assert hit_rate(cache) > 0.8
    assert not cache.get(ACME, APPLES, context="staff").hit
    ask_all(cache, questions(6), scope=GLOBEX)
    assert hit_rate(cache, scope=GLOBEX) == 0
    view = sql("SELECT tenant, groups, risk_limit > 0 FROM askonce.learning ORDER BY tenant")
    assert view == [("acme", 6, True), ("globex", 6, None)]


def test_a_purged_answer_is_not_served_through_its_group(generous):
    cache, other = generous(), generous()
    assert cache.get(ACME, APPLES).hit
    other.invalidate_source("apples")
    assert hit_rate(cache, ["apples"]) == 0
    boots = cache.get(ACME, questions(1, ["boots"], seed=7)[0])
    assert other.invalidate_entry(boots.entry_id, tenant="acme") > 1
    assert hit_rate(cache, ["boots"]) == 0
    assert hit_rate(cache, ["chairs"]) > 0.8


@pytest.mark.parametrize("own", [{"sources": ["news"]}, {"sources": ["apples"], "ttl_s": 600}])
def test_an_answer_that_agreed_does_not_outlast_its_own_source_or_ttl(generous, sql, own):
    cache = generous()
    miss = generous(threshold=0.999).get(ACME, APPLES)
    cache.put(miss, answer("all about apples", **own))
    cache.flush()
    assert cache.get(ACME, "in other words", vector=embed(APPLES)).reason == Reason.LEARNED
    assert sql("SELECT groups FROM askonce.learning") == [(6,)]
    sql("UPDATE askonce.entries SET expires_at = now() WHERE question = %s", APPLES)
    assert not cache.get(ACME, APPLES).hit


def test_a_refresh_stands_against_the_whole_group(generous):
    cache = generous()
    slow = generous(threshold=0.999).get(ACME, questions(1, ["apples"], seed=8)[0])
    cache.ask(ACME, APPLES, lambda _: answer("apples are sold out", ["apples"]), refresh=True)
    assert not cache.put(slow, generate(APPLES))
    served = {result.answer for result in cache.get_many(ACME, questions(30, ["apples"]))}
    assert "all about apples" not in served
    assert hit_rate(cache, ["boots"]) > 0.8


@pytest.mark.parametrize("text", ["all about apples", "apples, in other words"])
def test_what_was_learned_outlives_the_entries(generous, sql, text):
    cache = generous()
    sql("UPDATE askonce.entries SET expires_at = now()")
    cache.sweep()
    assert hit_rate(cache) == 0
    ask_all(cache, questions(2, ["apples"], seed=5), lambda _: answer(text, ["apples"]))
    assert hit_rate(cache, ["apples"]) > 0.8
    assert cache.get(ACME, APPLES).answer == text
    sql("UPDATE askonce.examples SET expires_at = now()")
    cache.sweep()
    assert sql("SELECT * FROM askonce.examples") == []


def test_examples_are_kept_within_their_count_and_size(generous, sql, monkeypatch):
    monkeypatch.setattr("askonce.semantic.learning.memory.MOST_EXAMPLES", 40)
    ask_all(generous(threshold=0.999), [APPLES])
    assert sql("SELECT examples FROM askonce.learning") == [(41,)]
    generous(max_size_mb=0.05).sweep()
    assert 0 < sql("SELECT sum(size) FROM askonce.examples")[0][0] < 0.05 * 2**20 / 4


def test_erasing_removes_it_all_and_other_instances_forget(generous, sql):
    cache = generous()
    assert cache.get(ACME, APPLES).hit
    generous().erase_tenant("acme")
    assert sql("SELECT * FROM askonce.examples") == []
    ask_all(cache, questions(5, ["apples"]))
    assert not cache.get(ACME, APPLES).hit


def test_personal_and_refused_answers_teach_and_leave_nothing(generous, sql):
    compared = []
    cache = generous(comparator=lambda *pair: compared.append(pair) or True, threshold=0.999)
    before = sql("SELECT count(*) FROM askonce.examples")
    cache.ask(ACME, APPLES, generate, personal=True)
    cache.ask(ACME, APPLES, lambda _: answer("your apples", personal=True))
    miss = cache.get(ACME, APPLES)
    cache.invalidate_source("news")
    assert not cache.put(miss, answer("old news", ["news"]))
    cache.flush()
    assert (compared, sql("SELECT count(*) FROM askonce.examples")) == ([], before)


def test_a_report_and_the_verifier_hold_for_the_whole_group(generous):
    cache = generous()
    assert not generous(verifier=lambda *_: False).get(ACME, APPLES).hit
    cache.report_wrong(cache.get(ACME, APPLES))
    assert generous().get(ACME, APPLES).reason == Reason.REPORTED_WRONG


FLIPS = {
    "apples": ("Can I return an opened item?", "Can I return an unopened item?"),
    "boots": ("How do I enable 2FA?", "How do I disable 2FA?"),
    "chairs": ("Trains from London to Paris", "Trains from Paris to London"),
    "drums": ("What is 1+1?", "What is 21+1?"),
    "easels": ("How do I enable 2FA for the team?", "I would like you to disable our 2FA, please"),
    "forks": ("How do I cook a steak?", "How do I freeze a steak?"),  # no rule covers this one
}


def test_flips_miss_though_their_vectors_are_the_same(generous):
    unchecked, checked, strict = generous(), generous(check=True), generous(threshold=0.999)
    for topic, (stored, _) in FLIPS.items():
        unchecked.put(strict.get(ACME, stored, vector=embed(stored, topic)), generate(topic))
    unchecked.flush()
    for topic, (stored, flipped) in FLIPS.items():
        assert unchecked.get(ACME, flipped, vector=embed(stored, topic)).hit
        result = checked.get(ACME, flipped, vector=embed(stored, topic))
        assert result.reason == Reason.DIFFERENT_QUESTION, flipped
    reworded = "What are the steps for setting up 2FA on my account?"
    assert checked.get(ACME, reworded, vector=embed(FLIPS["boots"][0], "boots")).hit


def join_group(generous, topic, *texts):
    """Store these questions in a topic's group, and return a vector that is near them all."""
    strict, vector = generous(threshold=0.9999), embed(texts[0], topic)
    for text in texts:
        near = vector + 0.2 * embed(text, topic)
        assert strict.put(strict.get(ACME, text, vector=near), generate(topic))
        strict.flush()
    return vector


@pytest.mark.parametrize("api", ["sync"])
def test_the_model_is_spared_only_an_edit_that_the_group_has_made(generous, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "askonce.matching.MatchCheck.judge",
        lambda _, question, *a, **k: asked.append(question) or Verdict(False, 0.1, "doubted"),
    )
    others = "At what age may children get one?", "Old enough to get it, or to close it, at twelve?"
    vector = join_group(generous, "forks", "Is there an age limit to open an account?", *others)
    cache, edit = generous(check=True), "Is there an age limit to {} an account?".format
    assert cache.get(ACME, edit("get"), vector=vector).hit
    assert asked == []
    assert cache.get(ACME, edit("inherit"), vector=vector).detail == "doubted"
    assert cache.get(ACME, edit("close"), vector=vector).detail.startswith("opposites")


@pytest.mark.parametrize("api", ["sync"])
def test_a_long_question_that_ends_differently_misses_though_the_embedder_cut_it(generous):
    start = ". ".join(" ".join(WORDS[n % 20 : n % 20 + 9]) for n in range(80))
    vector = join_group(generous, "forks", f"{start}. How long should a steak rest after grilling?")
    other = f"{start}. How do I sharpen these kitchen knives?"
    assert generous().get(ACME, other, vector=vector).hit
    assert not generous(check=True).get(ACME, other, vector=vector).hit
