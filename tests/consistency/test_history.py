import os
import time
from functools import partial

import pytest

from askonce import upgrade
from tests.consistency.guards import DURABLE_REFRESH, GUARDS
from tests.consistency.history import judge
from tests.consistency.run import Fleet, check
from tests.consistency.workload import EVERYTHING, LEARNING
from tests.support import crash_a_backend, execute

GIVE_UP_AFTER_S = 120  # this only ends a test that would otherwise never find its violation


@pytest.fixture(scope="module")
def own_server(make_server):
    # With this delay, a commit that does not wait for the disk is sure to be lost in a crash.
    (server := make_server(wal_writer_delay="10s")).start()
    upgrade(server.url)
    return server


def test_no_promise_breaks_while_processes_and_postgres_are_killed(request, make_server, tmp_path):
    if os.environ.get("ASKONCE_TEST_URL"):
        server, url = None, request.getfixturevalue("url")
    else:
        (server := make_server()).start()
        upgrade(url := server.url)
    verdict = check(url, tmp_path, EVERYTHING, operations=10_000, seed=1, server=server, faults=4)
    assert verdict.violations == {}
    hits = ["exact", "similar", "by vector", "in the three caches"]
    for kind in [*(f"hit {how}" for how in hits), "purge by a refresh", "purge by a replacement"]:
        assert verdict.counts[kind]


def test_no_promise_breaks_in_scopes_that_learn(url, tmp_path):
    with Fleet(url, tmp_path, LEARNING, seed=1) as fleet:
        operations = fleet.wait_for(2_000)
        while fleet.verdict().counts["hit learned"] < 20:
            assert operations < 30_000, "nothing was learned"
            operations = fleet.wait_for(operations + 500)
    assert fleet.verdict().violations == {}


def run_until_broken(guard, url, folder, between_checks=lambda: None):
    guard.remove_from_database(partial(execute, url))
    deadline, operations = time.monotonic() + GIVE_UP_AFTER_S, 0
    with Fleet(url, folder, guard.workload, seed=1, sabotage=guard.remove_from_process) as fleet:
        while time.monotonic() < deadline:
            operations = fleet.wait_for(operations * 1.2 + 100)
            if guard.rule in fleet.verdict().violations:
                return True
            between_checks()
    return False


@pytest.mark.one_node
@pytest.mark.parametrize("name", GUARDS)
def test_it_finds_a_violation_once_a_guard_is_removed(name, url, tmp_path):
    assert run_until_broken(GUARDS[name], url, tmp_path)


@pytest.mark.one_node
def test_it_finds_a_violation_once_a_crash_can_lose_a_refresh(own_server, tmp_path):
    crash = partial(crash_a_backend, own_server)
    assert run_until_broken(DURABLE_REFRESH, own_server.url, tmp_path, crash)


ANSWER = {"how": "", "token": "t", "place": "here", "depends": {"source a": 1}, "personal": False}
WRITTEN = {"token": "t", "ended": 2, "ttl_s": 10, "depends": {"replacement here": 2}}
PURGES = [
    {"how": "", "target": "source a", "before": 0.5, "in_force": 3},
    {"how": "", "target": "source a", "before": 4, "in_force": 9},
    {"how": "", "target": "source a", "before": 5, "in_force": 6},
    {"how": "", "target": "replacement here", "before": 19, "in_force": 20},
]


@pytest.mark.parametrize(
    ("started", "answer", "written", "broken"),
    [
        (5, {}, {}, []),
        (7, {}, {}, ["stale source"]),
        (7, {"depends": {"source a": 5.5}}, {}, []),
        (7, {"depends": {"source b": 1}}, {}, []),
        (13, {"depends": {}}, {}, ["expired"]),
        (21, {"depends": {}}, {"ttl_s": 100}, ["stale replacement"]),
        (5, {"personal": True}, {}, ["personal"]),
        (5, {"place": "elsewhere"}, {}, ["cross-scope"]),
    ],
)
def test_each_rule_catches_the_hit_that_breaks_it(started, answer, written, broken):
    events = {
        "purge": PURGES,
        "answer": [ANSWER | answer],
        "written": [WRITTEN | written],
        "hit": [{"how": "", "token": "t", "place": "here", "started": started}],
    }
    assert list(judge(lambda kind: events.get(kind, [])).violations) == broken
