"""What a wrong-hit budget of 2% gains on streams of real questions, measured through `replay`.

    python benchmarks/learning.py STREAMS [--only clinc150 ...] [--baselines]
    python benchmarks/learning.py STREAMS --time

STREAMS holds banking77.tsv, clinc150.tsv and comqa.tsv, with the columns question and answer. Those
answers are labels, and stand in for the comparator. The database is $ASKONCE_DATABASE_URL, or the
local one.
"""

import argparse
import random
import secrets
import statistics
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from askonce import Answer, SemanticCache, make_scope
from askonce.evaluation import read_log, replay

BUDGET = 0.02


def same_label(cached, fresh):
    return cached.partition("|")[0] == fresh.partition("|")[0]


def erring(false_differ, false_agree):
    rng = random.Random(0)
    return lambda *pair: rng.random() < (1 - false_differ if same_label(*pair) else false_agree)


def never_the_same_text(log):
    """Free text seldom repeats, so the learner must not get to match answers by their hashes."""
    letters = str.maketrans("0123456789", "abcdefghij")
    return [
        replace(logged, answer=f"{logged.answer}|{str(number).translate(letters)}")
        for number, logged in enumerate(log)
    ]


def runs(folder):
    """Each run's log, and its options for `replay`."""
    banking, clinc, comqa = (
        read_log(folder / f"{name}.tsv") for name in ("banking77", "clinc150", "comqa")
    )
    return {
        "banking77": (banking, {}),
        "erring": (banking, {"learn_with": erring(0.1, 0.03)}),
        "expiring": (banking, {"instances": 4, "ttl_questions": len(banking) // 4}),
        "clinc150": (clinc, {}),
        "comqa": (comqa, {}),
        "clinc150+comqa": (clinc + comqa, {}),
        "erring-free-text": (never_the_same_text(banking), {"learn_with": erring(0.1, 0.03)}),
    }


def show(name, outcome):
    late = outcome.periods[-len(outcome.periods) // 4 :]
    late_hits = sum(period.hits for period in late) / sum(period.questions for period in late)
    medians = [f"{each.median:.1f}" if each else "-" for each in (outcome.hit_ms, outcome.miss_ms)]
    print(
        f"{name}: {outcome.hit_rate:.1%} hits, {outcome.wrong_rate or 0:.2%} wrong, "
        f"{late_hits:.1%} hits in the last quarter, "
        f"{outcome.comparisons / outcome.questions:.2f} comparisons a question, "
        f"median ms {medians[0]} for a hit and {medians[1]} for a miss",
        flush=True,
    )


def time_gets(log, taught=3_000, timed=300):
    """Time `get` with and without learning, on the same entries and the same new questions."""
    scope = make_scope(f"timing-{secrets.token_hex(4)}", "en", "v1")
    learning = {"wrong_hit_budget": BUDGET, "comparator": same_label, "comparisons_per_minute": 1e9}
    options = {
        "learning": learning,
        "default": {},
        "learning, no check": learning | {"check": False},
        "cosine, no check": {"threshold": 0.95, "check": False},
    }
    with ExitStack() as stack:
        caches = {
            name: stack.enter_context(SemanticCache(timeout_s=30, **each))
            for name, each in options.items()
        }
        teacher = caches["learning, no check"]
        stack.callback(teacher.erase_tenant, scope[0])
        for logged in log[:taught]:
            if not (result := teacher.get(scope, logged.question)).hit:
                teacher.put(result, Answer(logged.answer, sources=[], personal=False))
                teacher.flush()
        for name, cache in caches.items():
            cache.load_models()
            seconds = []
            for logged in log[taught : taught + timed]:
                started = time.perf_counter()
                cache.get(scope, logged.question)
                seconds.append(time.perf_counter() - started)
            print(f"{name}: a median get takes {1000 * statistics.median(seconds):.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("streams", type=Path)
    parser.add_argument("--only", nargs="+", help="the runs to make")
    parser.add_argument("--baselines", action="store_true", help="also the default and cosine")
    parser.add_argument("--time", action="store_true", help="only time get, on banking77")
    arguments = parser.parse_args()
    if arguments.time:
        time_gets(read_log(arguments.streams / "banking77.tsv"))
        return
    for name, (log, options) in runs(arguments.streams).items():
        if name in (arguments.only or [name]):
            show(name, replay(log, comparator=same_label, wrong_hit_budget=BUDGET, **options))
            if arguments.baselines and not options:
                show("  default", replay(log, comparator=same_label))
                show("  cosine", replay(log, comparator=same_label, threshold=0.95, check=False))


if __name__ == "__main__":
    main()
