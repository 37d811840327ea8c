from dataclasses import replace

from tests.consistency.over_http import check_over_http
from tests.consistency.workload import EVERYTHING


def test_no_promise_breaks_on_two_copies_while_one_is_killed(url, tmp_path):
    # With few questions and slow answers, a short run has many answers that a purge overtakes.
    scopes, generation_s = EVERYTHING.scopes[::3][:2], {0: 1, 0.03: 1}
    workload = replace(EVERYTHING, scopes=scopes, generation_s=generation_s)
    verdict = check_over_http(url, tmp_path, workload, operations=1_000, seed=1, faults=1)
    assert verdict.violations == {}
    for kind in ["hit exact", "hit similar", "purge of a source", "interruption by a dead copy"]:
        assert verdict.counts[kind]
