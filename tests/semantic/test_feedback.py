"""Reports, applied settings and samples."""

import pytest

from askonce import Reason, make_scope
from askonce.evaluation import LabelledPair, Setting
from askonce.matching import MatchCheck
from tests.support import ACME, GLOBEX, WORDS, Clock, answer, eventually

STORED = "how do returns work for shoes"
NEAR = "how do returns work for boots"  # 0.83 from it
CACHED, SAME, OTHER = "You have 30 days.", "Within thirty days.", "You have 14 days."
ACME_V2 = make_scope("acme", "en", "v2")
STRICT = Setting(0.9, 0)


def store(cache, *scopes, question=STORED):
    for scope in scopes:
        assert cache.warm(scope, {question: answer(CACHED)})


def sample(cache, question, fresh, scope=ACME, **options):
    return cache.ask(scope, question, lambda _: answer(fresh, **options))


def everything_in(sql):
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'askonce'")
    return str([sql(f"SELECT t::text FROM askonce.{table} AS t") for (table,) in tables])


def test_a_reported_pair_misses_on_every_instance_despite_a_remembered_verdict(open_cache):
    one, another = open_cache(**WORDS), open_cache(**WORDS)
    store(one, ACME)
    hit = one.get(ACME, NEAR)
    one.flush()
    assert another.get(ACME, NEAR).reason == Reason.KNOWN_PARAPHRASE
    one.report_wrong(hit)
    one.report_wrong(hit)
    for cache in (one, another):
        assert cache.get(ACME, NEAR).reason == Reason.REPORTED_WRONG
        assert cache.get(ACME, f"{NEAR.upper()}?").reason == Reason.REPORTED_WRONG
        assert cache.get(ACME, STORED).hit
    assert another.explain(ACME, NEAR)[0].reason == "this pair was reported as wrong"
    assert another.put(another.get(ACME, NEAR), answer(OTHER))
    assert one.get(ACME, NEAR).answer == OTHER


def test_a_report_outlives_purges_and_holds_both_ways_throughout_its_tenant(open_cache):
    cache = open_cache(**WORDS)
    store(cache, ACME)
    cache.report_wrong(cache.get(ACME, NEAR))
    cache.invalidate_all()
    cache.sweep()
    store(cache, ACME, ACME_V2, GLOBEX, question=NEAR)
    assert [cache.get(s, STORED).hit for s in (ACME, ACME_V2, GLOBEX)] == [False, False, True]
    elsewhere = open_cache(**WORDS, namespace="elsewhere")
    store(elsewhere, ACME)
    assert elsewhere.get(ACME, NEAR).hit


@pytest.mark.parametrize("repeat", [STORED, f"{STORED.capitalize()}?"])
def test_reporting_a_repeat_purges_its_answer(open_cache, repeat):
    cache = open_cache(**WORDS)
    store(cache, ACME)
    cache.report_wrong(cache.get(ACME, repeat))
    assert cache.get(ACME, STORED).reason == Reason.NO_MATCH
    assert cache.labelled_pairs() == []


def test_only_a_match_can_be_reported(open_cache):
    cache = open_cache(**WORDS)
    for result in (cache.get(ACME, NEAR), cache.get(ACME, NEAR, personal=True), NEAR):
        with pytest.raises(ValueError, match="matched a stored question"):
            cache.report_wrong(result)


def test_an_applied_setting_reaches_other_instances_and_can_be_taken_back(open_cache):
    one, another = open_cache(**WORDS), open_cache(**WORDS)
    store(one, ACME, GLOBEX)
    assert another.get(ACME, NEAR).hit
    one.apply_setting("acme", STRICT)
    eventually(lambda: not another.get(ACME, NEAR).hit)
    assert another.get(GLOBEX, NEAR).hit
    another.apply_setting("acme", None)
    assert another.get(ACME, NEAR).hit


def test_a_scopes_setting_overrides_its_tenants(open_cache):
    cache = open_cache(**WORDS)
    store(cache, ACME, ACME_V2)
    cache.apply_setting(ACME_V2, Setting(0.7, 0))
    cache.apply_setting("acme", STRICT)
    assert [cache.get(scope, NEAR).hit for scope in (ACME, ACME_V2)] == [False, True]
    cache.apply_setting(ACME_V2, None)
    assert not cache.get(ACME_V2, NEAR).hit


def test_a_setting_binds_only_caches_whose_scores_lie_on_its_scale(open_cache):
    checked = open_cache(**WORDS | {"check": MatchCheck(model=False)})
    unchecked = open_cache(**WORDS)
    store(checked, ACME)
    polite = f"hello, {STORED}"
    assert checked.get(ACME, polite).hit
    checked.apply_setting("acme", Setting(0.8, 1))
    assert checked.get(ACME, polite).reason == Reason.DIFFERENT_QUESTION
    checked.apply_setting("acme", Setting(1, 1))
    assert unchecked.get(ACME, polite).hit


def test_a_bad_setting_is_refused(open_cache, sql):
    cache = open_cache(**WORDS)
    for where, setting in [("acme", 0.9), ("acme", (2, 0)), ("acme", (0.9, -1)), (" ", STRICT)]:
        with pytest.raises(ValueError, match="must"):
            cache.apply_setting(where, setting)
    assert sql("SELECT * FROM askonce.settings") == []


def test_shadow_mode_serves_fresh_answers_and_records_them_beside_the_cached(open_cache, sql):
    cache = open_cache(**WORDS, sample_rate=1)
    assert sample(cache, STORED, CACHED).reason == Reason.NO_MATCH
    for question, fresh in [(STORED, SAME), (NEAR, OTHER)]:
        result = sample(cache, question, fresh)
        assert (result.hit, result.reason, result.answer) == (False, Reason.SAMPLED, fresh)
    recorded = "SELECT reason, question, fresh_answer, agreed FROM askonce.samples ORDER BY 1"
    assert sql(recorded) == [("exact", STORED, SAME, True), ("similar", NEAR, OTHER, False)]
    assert sql("SELECT answer FROM askonce.entries") == [(CACHED,)]


def test_a_share_of_the_hits_is_sampled(open_cache):
    cache = open_cache(**WORDS, sample_rate=0.25)
    store(cache, ACME)
    reasons = [result.reason for result in cache.get_many(ACME, [STORED] * 400)]
    assert 50 < reasons.count(Reason.SAMPLED) < 150  # nearly six standard deviations
    assert set(reasons) == {Reason.SAMPLED, Reason.EXACT}


def test_the_estimate_sums_all_instances_and_equals_the_view(open_cache, sql):
    one, another = open_cache(**WORDS, sample_rate=1), open_cache(**WORDS, sample_rate=1)
    unknown = one.wrong_hit_estimate()
    assert (unknown.samples, unknown.rate, unknown.low, unknown.high) == (0, None, 0, 1)
    store(one, ACME, GLOBEX)
    for fresh in (SAME, SAME, SAME):
        sample(one, NEAR, fresh)
    sample(another, NEAR, OTHER)
    sample(another, NEAR, OTHER, GLOBEX)
    another.flush()

    acme = one.wrong_hit_estimate("acme")
    assert (acme.samples, acme.wrong, acme.rate) == (4, 1, 0.25)
    assert (acme.low, acme.high) == pytest.approx((0.0456, 0.6994), abs=1e-4)
    view = "SELECT low, high FROM askonce.wrong_hits WHERE tenant = 'acme'"
    assert sql(view) == [(acme.low, acme.high)]
    assert [one.wrong_hit_estimate(where).samples for where in (None, ACME, ACME_V2)] == [5, 4, 0]
    sql("UPDATE askonce.counters SET hour = hour - interval '2 days'")
    assert [one.wrong_hit_estimate(hours=hours).samples for hours in (24, 72)] == [0, 5]


def test_a_comparator_can_be_replaced_and_its_failure_is_no_verdict(open_cache, sql, caplog):
    cache = open_cache(**WORDS, sample_rate=1, comparator=lambda _, fresh: {OTHER: True}[fresh])
    store(cache, ACME)
    assert [sample(cache, NEAR, fresh).answer for fresh in (OTHER, SAME)] == [OTHER, SAME]
    assert sql("SELECT agreed FROM askonce.samples ORDER BY sampled_at") == [(True,), (None,)]
    assert cache.wrong_hit_estimate().samples == 1
    assert "The comparator failed (KeyError). Nothing is sampled or learned" in caplog.text


def test_personal_calls_leave_no_text_in_any_table(open_cache, sql):
    cache = open_cache(**WORDS, sample_rate=1)
    store(cache, ACME)
    question = f"{STORED} zelda"
    cache.ask(ACME, question, lambda _: answer("Dear zelda"), personal=True)
    sample(cache, f"{question}@example.com", "Dear zelda")
    sample(cache, question, "Dear zelda", personal=True)
    sample(cache, question, "We refunded zelda's card 4111 1111 1111 1111")
    cache.flush()
    tables = everything_in(sql)
    assert STORED in tables
    assert "zelda" not in tables


def test_a_fresh_answer_that_must_not_be_shared_still_counts(open_cache, sql):
    shown = []
    cache = open_cache(**WORDS, sample_rate=1, comparator=lambda *texts: shown.append(texts))
    store(cache, ACME)
    sample(cache, f"{STORED} now", "It is 3:15 pm right now, so we are open for 45 more minutes.")
    sample(cache, f"I'm Zelda. {STORED}", f"Hi Zelda! {CACHED}")
    estimate = cache.wrong_hit_estimate()
    assert (estimate.samples, estimate.wrong) == (2, 1)
    assert sql("SELECT fresh_answer FROM askonce.samples") == shown == []


def test_samples_are_purged_and_expire_with_their_entry(open_cache, sql):
    clock = Clock()
    cache = open_cache(**WORDS, sample_rate=1, clock=clock, ttl_s=60)
    store(cache, ACME, GLOBEX)
    for scope in (ACME, GLOBEX):
        sample(cache, NEAR, OTHER, scope)
    held_back = cache.get(ACME, NEAR)
    cache.invalidate_source("policy", tenant="acme")
    assert not cache.put(held_back, answer(OTHER))
    assert sql("SELECT tenant FROM askonce.samples") == [("globex",)]
    clock.seconds = 60
    cache.sweep()
    assert sql("SELECT tenant FROM askonce.samples") == []


def test_reports_and_samples_become_pairs_for_calibration(open_cache):
    cache, shadow = open_cache(**WORDS), open_cache(**WORDS, sample_rate=1)
    hats, socks = "how do returns work for hats", "how do returns work for socks"
    store(cache, ACME, GLOBEX)
    cache.report_wrong(cache.get(ACME, hats))
    for question, fresh in [(NEAR, SAME), (NEAR, SAME), (NEAR, OTHER), (STORED, OTHER)]:
        sample(shadow, question, fresh)
    sample(shadow, socks, OTHER, GLOBEX)

    reported, agreed = LabelledPair(STORED, hats, False), LabelledPair(STORED, NEAR, True)
    assert set(cache.labelled_pairs("acme")) == {reported, agreed}
    assert cache.labelled_pairs(ACME_V2) == [reported]
    assert set(cache.labelled_pairs()) == {reported, agreed, LabelledPair(STORED, socks, False)}
    assert open_cache(**WORDS, namespace="elsewhere").labelled_pairs() == []
