"""From a scope's observations to its policy: how risky a hit is, and how much risk to take.

An *observation* is a question that was answered afresh: the features of its likeliest group, and
whether the fresh answer agreed with that group's. The *risk* of a hit is the chance that they would
not agree. `fit_policy` is pure numpy, so all instances reach the same policy from the same rows.

Two logistic regressions give the risk. The first weighs the neighbourhood's features. The second
corrects the first among the likely hits, and adds the match check's score where that was asked for.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from askonce.semantic.learning.evidence import FEATURES
from askonce.semantic.learning.votes import ErrorRates, estimate_error_rates, sigmoid

Floats: TypeAlias = NDArray[np.floating[Any]]

OBSERVATION = np.dtype(
    [
        ("features", np.float32, FEATURES),
        ("score", np.float64),  # the match check's, or NaN if it was not asked
        ("requests", np.float64),  # how many possible hits it stands for
        ("first_vote", np.float64),
        ("agreed", np.float64),
        ("differed", np.float64),
        ("control", np.float64),  # the vote of its control, or NaN if it had none
    ]
)
MOST_OBSERVATIONS = 4_000
FEWEST_OBSERVATIONS = 60

_HALF_LIFE = 2_000  # in observations, for the regressions
_TRAFFIC_HALF_LIFE = 500  # for the mix of easy and hard questions, which changes sooner
_DRIFT_WINDOWS = (15, 50, 150, 450)
_Z = 1.5  # standard errors between the expected share of wrong hits and the budget
_MOST_RISK_PER_BUDGET = 6  # no one hit may be riskier than this many times the budget
_SEEN_PER_WRONG_HIT = 0.6
_BEND = 2.5  # the log odds above which the second regression has a slope of its own


class Regression(NamedTuple):
    weights: Floats
    covariance: Floats  # how uncertain the weights are


@dataclass(frozen=True)
class Policy:
    """A hit is served if its risk is at most `limit`, which is 0 until the evidence suffices."""

    error_rates: ErrorRates
    first: Floats  # the first regression's weights, with the intercept last
    second: Regression
    drift: float  # how many times more often than predicted the latest likely hits were wrong
    limit: float

    def log_odds(self, features: Floats) -> Any:
        """That the likeliest group is right, going by the neighbourhood alone."""
        return features @ self.first[:-1] + self.first[-1]

    def risk(self, features: Floats, score: float = math.nan) -> float:
        inputs = _second_inputs(np.atleast_1d(self.log_odds(features)), np.array([score]))
        return min(self.drift * float(sigmoid(-inputs[0] @ self.second.weights)), 1.0)


def fit_policy(observations: NDArray[np.void], budget: float) -> Policy | None:
    """Fit on an array of `OBSERVATION`, oldest first. Returns None if there are too few."""
    if len(observations) < FEWEST_OBSERVATIONS:
        return None
    agreed, differed, controls = (observations[name] for name in ("agreed", "differed", "control"))
    rates = estimate_error_rates(
        observations["first_vote"], agreed, differed, controls[~np.isnan(controls)]
    )
    votes = rates.log_odds(agreed, differed)
    age = np.arange(len(observations))[::-1]
    recency = 0.5 ** (age / _HALF_LIFE)

    features = observations["features"].astype(np.float64)
    first = _fit_first(features, votes, recency)
    log_odds = features @ first[:-1] + first[-1]

    possible = observations["requests"] > 0  # the others were refused, or far too unlikely
    inputs = _second_inputs(log_odds, observations["score"], refused=~possible)
    # A refused question still shows how far a sure neighbourhood can be trusted.
    counts = recency * (possible | (log_odds > 0))
    second = _regress(inputs, votes, counts, _SECOND_PRIOR, _SECOND_PRECISION)
    inputs, votes, age = inputs[possible], votes[possible], age[possible]
    risks = sigmoid(-inputs @ second.weights)
    drift = _drift(risks, 1 - sigmoid(inputs @ second.weights + votes), age)
    traffic = observations["requests"][possible] * 0.5 ** (age / _TRAFFIC_HALF_LIFE)
    limit = _limit(np.minimum(drift * risks, 1), traffic, inputs, second, budget)
    return Policy(rates, first, second, drift, 0.0 if rates.are_too_high else limit)


def _fit_first(features: Floats, votes: Floats, recency: Floats) -> Floats:
    mean, spread = features.mean(0), features.std(0) + 0.05
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    count = inputs.shape[1]
    weights = _regress(inputs, votes, recency, np.zeros(count), np.ones(count)).weights
    slopes = weights[:-1] / spread
    return np.append(slopes, weights[-1] - slopes @ mean)


def _second_inputs(log_odds: Floats, scores: Floats, refused: Any = False) -> Floats:
    """A row for each question. Its columns are in the order of `_SECOND_PRIOR`."""
    is_scored = ~np.isnan(scores)
    score = np.clip(np.where(is_scored, scores, 0.5), 0.002, 0.998)
    below, above = np.minimum(log_odds, _BEND), np.maximum(log_odds - _BEND, 0)
    columns = 1.0, below, above, is_scored, np.log(score / (1 - score)), refused
    return np.column_stack(np.broadcast_arrays(*columns))


# Until the observations say otherwise, the first regression is believed, but less so where it is
# surest. A firmer prior serves more, but overshoots the budget where answers vary at random.
_SECOND_PRIOR = np.array([0, 1, 0.75, 0, 0, 0])
_SECOND_PRECISION = np.array([3, 12, 12, 2, 4, 1])


def _regress(
    inputs: Floats, votes: Floats, counts: Floats, prior: Floats, precision: Floats
) -> Regression:
    """Bayesian logistic regression by Newton's method, on outcomes that are known only by votes."""
    weights = np.zeros(len(prior))
    for _ in range(25):
        log_odds = inputs @ weights
        predicted, outcome = sigmoid(log_odds), sigmoid(log_odds + votes)
        gradient = inputs.T @ (counts * (outcome - predicted)) - precision * (weights - prior)
        curvature = (inputs.T * (counts * predicted * (1 - predicted))) @ inputs
        covariance = np.linalg.inv(curvature + np.diag(precision))
        step = covariance @ gradient
        weights = weights + step
        if np.abs(step).max() < 1e-3:
            break
    return Regression(weights, covariance)


def _drift(risks: Floats, wrong: Floats, age: NDArray[Any]) -> float:
    """The factor by which recent likely hits were wrong more often than chance can explain."""
    factor = 1.0
    for window in _DRIFT_WINDOWS:
        recent = (age < window) & (risks < 0.3)
        expected, found = risks[recent].sum(), wrong[recent].sum()
        if found > expected + 2 * math.sqrt(expected) + 1:
            factor = max(factor, float(found / (expected + 0.5)))
    return factor


def _limit(
    risks: Floats, traffic: Floats, inputs: Floats, second: Regression, budget: float
) -> float:
    """The highest risk at which the bound on the hits' mean risk stays within the budget."""
    order = np.argsort(risks)
    risks, traffic, inputs = risks[order], traffic[order], inputs[order]
    hits = np.cumsum(traffic)
    mean = np.cumsum(traffic * risks) / hits
    # The standard error of each mean follows from that of the weights (the delta method).
    slopes = np.cumsum(inputs * (traffic * risks * (1 - risks))[:, None], 0) / hits[:, None]
    error = np.sqrt(((slopes @ second.covariance) * slopes).sum(1))
    allowed = (mean + _Z * error <= budget) & (risks <= _MOST_RISK_PER_BUDGET * budget)
    # A regression can be sure too soon, so enough such questions must really have been observed.
    allowed[: math.ceil(_SEEN_PER_WRONG_HIT / budget)] = False
    # If even the riskiest question seen fits, there is room for any up to the budget itself.
    return float(risks[allowed].max(initial=budget if allowed[-1:].any() else 0))
