"""How many answers the sharing check stores, of those that may and may not be shared.

    python benchmarks/sharing.py DATA [--small-only] [--sample 2000]

It reads DATA/messages/sharing.jsonl, the held-out tenth of training/data/sharing/, and a sample of
the questions in DATA/streams/ and DATA/pool/, which get their own label or "an answer" as answer.
No database is needed. docs/benchmarks.md has the results.
"""

import argparse
import csv
import json
import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from askonce.sharing import SharingCheck

sys.path.append(str(Path(__file__).parent.parent / "training"))
from sharing_lines import written

# The small model needs far less than this, and the large one far more.
LARGE_MODEL_MS = 4


def is_stored(check, question, answer):
    return check.refusal(question, answer, has_ttl=False) is None


def report_labelled(check, name, rows):
    """Each row is a question, its answer, and whether the answer may be shared."""
    stored = defaultdict(list)
    for question, answer, may_share in rows:
        stored[may_share].append(is_stored(check, question, answer))
    cells = [f"{sum(stored[label])} of {len(stored[label])}" for label in (False, True)]
    print(f"{name:24} {cells[0]:>16} {cells[1]:>16}", flush=True)


def report_neutral(check, file, sample):
    with file.open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    refused, times_ms = [], []
    for row in random.Random(0).sample(rows, min(sample, len(rows))):
        start = time.process_time()
        refused.append(not is_stored(check, row["question"], row.get("answer", "an answer")))
        times_ms.append((time.process_time() - start) * 1000)
    slow = mean(elapsed > LARGE_MODEL_MS for elapsed in times_ms)
    print(f"{file.stem:24} {mean(refused):8.2%} {median(times_ms):10.2f} {slow:10.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--small-only", action="store_true", help="leave out the large model")
    parser.add_argument("--sample", type=int, default=2000, help="questions to take from a file")
    arguments = parser.parse_args()
    check = SharingCheck(model=not arguments.small_only)
    check.load()

    print(f"{'stored':24} {'must not share':>16} {'may share':>16}")
    with (arguments.data / "messages/sharing.jsonl").open(encoding="utf-8") as file:
        rows = [(row["question"], row["answer"], row["share"]) for row in map(json.loads, file)]
    report_labelled(check, "sharing.jsonl", rows)
    held_out = defaultdict(list)
    for line in written():
        if line.held_out:
            held_out[line.language].append((line.question, line.answer, line.label == "ok"))
    for language, rows in sorted(held_out.items()):
        report_labelled(check, f"held out, {language}", rows)

    print(f"\n{'neutral answers':24} {'refused':>8} {'median ms':>10} {'over 4 ms':>10}")
    for folder in ("streams", "pool"):
        for file in sorted((arguments.data / folder).glob("*.tsv")):
            report_neutral(check, file, arguments.sample)


if __name__ == "__main__":
    main()
