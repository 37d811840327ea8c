"""The arithmetic, on observations whose true risks are known."""

from random import Random

import numpy as np
import pytest

from askonce.semantic.learning.audits import AUDIT_RATE, Auditor
from askonce.semantic.learning.risk import OBSERVATION, fit_policy
from askonce.semantic.learning.votes import sigmoid


def observe(count, false_differ=0.0, false_agree=0.0, seed=0):
    """Three votes on each, where the first feature is the true log odds."""
    rng = np.random.default_rng(seed)
    rows = np.zeros(count, OBSERVATION)
    rows["features"] = rng.normal(size=rows["features"].shape)
    rows["features"][:, 0] = rng.normal(3, 3, count)
    same = rng.random(count) < sigmoid(rows["features"][:, 0])
    votes = rng.random((3, count)) < np.where(same, 1 - false_differ, false_agree)
    rows["first_vote"], rows["agreed"], rows["differed"] = votes[0], votes.sum(0), (~votes).sum(0)
    rows["score"], rows["control"], rows["requests"] = np.nan, np.nan, 1
    return rows


def outcome(policy):
    """The hit rate on new questions, and the true share of wrong hits."""
    features = observe(1_500, seed=1)["features"]
    served = np.array([policy.risk(each) < policy.limit for each in features])
    return served.mean(), sigmoid(-features[served, 0]).sum() / max(served.sum(), 1)


@pytest.mark.parametrize("rates", [(0, 0), (0.1, 0.03)])
def test_the_budget_is_kept_and_used_whatever_the_comparators_errors(rates):
    policy = fit_policy(observe(3_000, *rates), 0.02)
    assert policy.error_rates == pytest.approx(rates, abs=0.02)
    hits, wrong = outcome(policy)
    assert hits > 0.45
    assert wrong <= 0.02


def test_less_evidence_serves_less():
    assert fit_policy(observe(30), 0.02) is None
    few, many = (outcome(fit_policy(observe(count), 0.02))[0] for count in (100, 3_000))
    assert few < many


def test_a_run_of_surprises_tightens_the_policy_at_once():
    rows = observe(3_000)
    before = outcome(fit_policy(rows, 0.02))[0]
    rows["first_vote"][-12:], rows["agreed"][-12:], rows["differed"][-12:] = 0, 0, 3
    policy = fit_policy(rows, 0.02)
    assert policy.drift > 2
    assert outcome(policy)[0] < before - 0.1


def test_risky_hits_are_audited_more_but_weigh_no_more():
    auditor, counts = Auditor(Random(0)), []
    for is_risky in (False, True):
        audits = list(filter(None, (auditor.draw(is_risky=is_risky) for _ in range(20_000))))
        assert sum(audit.requests for audit in audits) == pytest.approx(20_000, rel=0.015)
        samples = sum(audit.is_sample for audit in audits)
        assert samples == pytest.approx(20_000 * AUDIT_RATE, rel=0.15)
        counts.append(len(audits))
    assert counts[1] > 3 * counts[0]
