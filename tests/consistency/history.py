"""What the clients did, and the rules that it must obey.

An answer describes itself: the place it was built for, and the version of each document that it
read. Times come from the monotonic clock, which all processes of a machine share.
"""

import bisect
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field

_CLOCK_DRIFT_S = 0.05  # expiry follows the database's wall clock


class Log:
    """Appends each event in one write, so that a killed process loses none that it recorded."""

    def __init__(self, path):
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def record(self, kind, **facts):
        os.write(self._descriptor, f"{json.dumps({'kind': kind, **facts})}\n".encode())


def events_in(folder):
    for path in sorted(folder.glob("*.jsonl")):
        with path.open() as lines:
            yield from (json.loads(line) for line in lines if line.endswith("\n"))


@dataclass
class Verdict:
    counts: Counter = field(default_factory=Counter)  # of each kind of event
    violations: dict = field(default_factory=lambda: defaultdict(list))  # events, by broken rule


def judge(read_events):
    """`read_events()` is called twice, since a long history need not fit in memory."""
    verdict, floors, expiries = Verdict(), _Floors(), {}
    for event in read_events():
        verdict.counts[" ".join(filter(None, [event["kind"], event.get("how")]))] += 1
        if event["kind"] == "purge":
            floors.add(event)
        elif event["kind"] == "miss":
            expiries[event["answer"]["token"]] = event["ended"] + event["answer"]["ttl_s"]
    floors.settle()
    for event in read_events():
        for rule in _broken_rules(event, floors, expiries):
            verdict.violations[rule].append(event)
    return verdict


def _broken_rules(event, floors, expiries):
    if event["kind"] in ("deadlock", "error"):
        yield event["kind"]
    elif event["kind"] == "miss" and event["answer"]["token"] != event["token"]:
        yield "someone else's answer on a miss"
    elif event["kind"] == "hit":
        answer, started = event["answer"], event["started"]
        if answer["place"] != event["place"]:
            yield "cross-scope"
        if answer["personal"]:
            yield "personal"
        if started > expiries.get(answer["token"], started) + _CLOCK_DRIFT_S:
            yield "expired"
        scope = event["place"]["scope"]
        if any(read < floors.at(scope, id, started) for id, read in answer["versions"].items()):
            yield "stale"


class _Floors:
    """The oldest version of a document that a scope may still serve, over time."""

    def __init__(self):
        self._steps = defaultdict(list)

    def add(self, purge):
        for scope in purge["scopes"]:
            self._steps[*scope, purge["document"]].append((purge["ended"], purge["version"]))

    def settle(self):
        for steps in self._steps.values():
            steps.sort()
            for index in range(1, len(steps)):
                steps[index] = steps[index][0], max(steps[index][1], steps[index - 1][1])

    def at(self, scope, document, time):
        steps = self._steps[*scope, document]
        earlier = bisect.bisect_left(steps, (time,))
        return steps[earlier - 1][1] if earlier else 0
