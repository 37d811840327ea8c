import os

import pytest

from askonce import upgrade
from tests.consistency.history import judge
from tests.consistency.run import check


def test_no_promise_breaks_while_processes_and_postgres_are_killed(request, make_server, tmp_path):
    if os.environ.get("ASKONCE_TEST_URL"):
        server, url = None, request.getfixturevalue("url")
    else:
        (server := make_server()).start()
        upgrade(url := server.url)
    verdict = check(url, tmp_path, operations=4_000, seed=1, server=server, faults=3)
    assert verdict.violations == {}
    for kind in ["hit exact", "hit similar", "miss no_match", "purge by DELETE", "purge by sync"]:
        assert verdict.counts[kind]


@pytest.mark.one_node
def test_it_finds_stale_answers_once_the_stale_write_check_is_removed(url, sql, tmp_path):
    sql("""
        CREATE OR REPLACE FUNCTION askonce.refusal(
            keys bigint[], missed pg_snapshot, missed_at timestamptz
        ) RETURNS text LANGUAGE sql RETURN NULL""")
    assert check(url, tmp_path, operations=2_000, seed=1).violations["stale"]


PLACE = {"scope": ["acme", "en", "v1"], "context": None}
ANSWER = {"place": PLACE, "token": "t", "versions": {"page": 1}, "personal": False, "ttl_s": 10}
EARLIER = [
    {"kind": "miss", "answer": ANSWER, "token": "t", "ended": 0},
    {"kind": "purge", "scopes": [PLACE["scope"]], "document": "page", "version": 2, "ended": 5},
    {"kind": "purge", "scopes": [PLACE["scope"]], "document": "page", "version": 1, "ended": 6},
]


@pytest.mark.parametrize(
    ("started", "changes", "broken"),
    [
        (4, {}, []),
        (7, {}, ["stale"]),
        (7, {"versions": {"page": 2}}, []),
        (11, {"versions": {}}, ["expired"]),
        (4, {"personal": True}, ["personal"]),
        (4, {"place": PLACE | {"context": "staff"}}, ["cross-scope"]),
    ],
)
def test_each_rule_catches_the_hit_that_breaks_it(started, changes, broken):
    hit = {"kind": "hit", "place": PLACE, "started": started, "answer": ANSWER | changes}
    assert list(judge(lambda: [hit, *EARLIER]).violations) == broken
