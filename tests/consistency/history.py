"""What the clients did, and the rules that it must obey.

Every answer is a random *token*. Its `answer` event gives the *place* that it was built for (a
scope, context and topic, or a key of the three caches), and what it *depends* on, such as
`source acme billing`. Each dependency is *as of* a moment, or for a content hash, as of a version.

A `purge` event stands for a purge, a refresh or a replacement. It says that from the time
`in_force`, no read may begin and return an answer that depends on its `target` as of `before` or
earlier. Times come from the monotonic clock, which all processes of a machine share.
"""

import bisect
import itertools
import json
import math
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import takewhile

_CLOCK_DRIFT_S = 0.05  # expiry follows the database's wall clock


class Log:
    """Appends each event in one write, so that a killed process loses none that it recorded."""

    def __init__(self, folder, name):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._descriptors = {
            kind: os.open(folder / f"{name}.{kind}.jsonl", flags)
            for kind in ("answer", "written", "purge", "hit", "interruption", "violation")
        }

    def record(self, kind, **facts):
        os.write(self._descriptors[kind], f"{json.dumps(facts)}\n".encode())


def events_in(folder, kind):
    for path in sorted(folder.glob(f"*.{kind}.jsonl")):
        with path.open() as lines:
            # Stop at a line that is still being written, or its rest would be read as the next.
            yield from map(json.loads, takewhile(lambda line: line.endswith("\n"), lines))


@dataclass
class Verdict:
    counts: Counter = field(default_factory=Counter)  # of each kind of event
    violations: dict = field(default_factory=lambda: defaultdict(list))  # events, by broken rule


def judge(events):
    """`events(kind)` gives the events of one kind, since a long history need not fit in memory."""
    verdict = Verdict()

    def counted(kind):
        for event in events(kind):
            verdict.counts[f"{kind} {event['how']}"] += 1
            yield event

    purges = _Purges(counted("purge"))
    places, ends = {}, {}  # by token. An end is when the answer must be gone, and by which rule.
    for answer in counted("answer"):
        places[answer["token"]] = answer["place"]
        ends[answer["token"]] = (
            (-math.inf, "personal") if answer["personal"] else purges.first_to_outdate(answer)
        )
    for write in events("written"):
        if (token := write["token"]) in ends:
            expiry = write["ended"] + write["ttl_s"] + _CLOCK_DRIFT_S, "expired"
            ends[token] = min(ends[token], expiry, purges.first_to_outdate(write))
    for hit in counted("hit"):
        if places.get(hit["token"]) != hit["place"]:
            verdict.violations["cross-scope"].append(hit)
        elif hit["started"] > (end := ends[hit["token"]])[0]:
            verdict.violations[end[1]].append(hit | {"late_by_s": hit["started"] - end[0]})
    for event in events("violation"):
        verdict.violations[event["rule"]].append(event)
    verdict.counts.update(f"interruption {event['how']}" for event in events("interruption"))
    return verdict


class _Purges:
    def __init__(self, events):
        by_target = defaultdict(list)
        for purge in events:
            rule = f"stale {purge['target'].split()[0]}"  # such as "stale source"
            by_target[purge["target"]].append((purge["before"], (purge["in_force"], rule)))
        # For each target: every `before` in order, and the earliest end from each of them on.
        self._by_target = {}
        for target, purges in by_target.items():
            befores, ends = zip(*sorted(purges), strict=True)
            self._by_target[target] = befores, list(itertools.accumulate(ends[::-1], min))[::-1]

    def first_to_outdate(self, answer):
        first = math.inf, ""
        for target, as_of in answer["depends"].items():
            befores, ends = self._by_target.get(target, ((), ()))
            if (index := bisect.bisect_left(befores, as_of)) < len(befores):
                first = min(first, ends[index])
        return first
