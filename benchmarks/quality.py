"""How many hits are right, measured through put and get with the default settings.

    python benchmarks/quality.py DATA [--words-only] [--only test streams/comqa ...] [--most N]

DATA holds labelled pairs in messages/, test/ and languages/, and questions with their answers in
streams/. The database is $ASKONCE_DATABASE_URL, or the local one. The run uses a namespace of its
own, and empties it afterwards.
"""

import argparse
import random
import time
import uuid
from pathlib import Path
from statistics import mean, median

from askonce import Answer, SemanticCache, make_scope
from askonce.evaluation.pairs import read_pairs
from askonce.matching import MatchCheck
from askonce.results import LabelledPair
from askonce.tables import read_rows

DEFAULT_SETS = ["messages", "test", "streams/banking77_short", "streams/comqa", "languages"]


class CountingCheck(MatchCheck):
    model_runs = 0

    def judge(self, *args, **options):
        verdict = super().judge(*args, **options)
        self.model_runs += verdict.reason.startswith("the model")
        return verdict


def put(cache, miss, text):
    return cache.put(miss, Answer(text, sources=[], personal=False))


def pairs_in(file):
    if file.suffix == ".jsonl":
        rows = read_rows(file, ["stored", "asked", "same"])
        return [LabelledPair(row["stored"], row["asked"], row.flag("same"), "en") for row in rows]
    is_tagged = file.parent.name == "languages"  # as in pawsx_de.tsv
    return read_pairs(file, file.stem.rpartition("_")[2] if is_tagged else "en")


def served(cache, file, most):
    """The shares of the same and of the different pairs that hit, and of answers stored."""
    pairs = pairs_in(file)
    if most and len(pairs) > most:
        pairs = random.Random(0).sample(pairs, most)
    hits, stored = {True: [], False: []}, []
    for number, pair in enumerate(pairs):
        scope = make_scope(f"{file.stem}-{number}", pair.language, "v1")
        stored.append(put(cache, cache.get(scope, pair.question_a), "An answer."))
        hits[pair.same].append(cache.get(scope, pair.question_b).hit)
    right, wrong = (mean(hits[same]) if hits[same] else None for same in (True, False))
    return right, wrong, mean(stored)


def print_shares(name, shares):
    print(f"{name:12}", *(f"{'' if s is None else f'{s:.1%}':>7}" for s in shares), flush=True)


def report_pairs(cache, files, most):
    print(f"\n{files[0].parent.name:12} {'right':>7} {'wrong':>7} {'stored':>7}")
    table = []
    for file in files:
        table.append(served(cache, file, most))
        print_shares(file.stem, table[-1])
    columns = ([s for s in column if s is not None] for column in zip(*table, strict=True))
    print_shares("mean", [mean(column) if column else None for column in columns])


def report_stream(cache, check, file):
    scope = make_scope(file.stem, "en", "v1")
    wrong, hit_ms, miss_ms, runs = [], [], [], check.model_runs
    for row in read_rows(file, ["question", "answer"]):
        start = time.perf_counter()
        result = cache.get(scope, row["question"])
        (hit_ms if result.hit else miss_ms).append((time.perf_counter() - start) * 1000)
        if result.hit:
            wrong.append(result.answer != row["answer"])
        else:
            put(cache, result, row["answer"])
    count = len(hit_ms + miss_ms)
    print(f"\nstream {file.stem}: {len(wrong) / count:.1%} hits, {mean(wrong):.1%} of them wrong")
    print(f"  {(check.model_runs - runs) / count:.2f} runs of the model for each question")
    print(f"  get takes a median of {median(hit_ms + miss_ms):.1f} ms:", end=" ")
    print(f"{median(hit_ms):.1f} for a hit and {median(miss_ms):.1f} for a miss", flush=True)


def files_of(data, name):
    """The files of a folder, or those that start with the given name."""
    folder, _, start = name.partition("/")
    return [file for file in sorted((data / folder).glob(f"{start}*")) if file.stem != "sharing"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--words-only", action="store_true", help="leave out the model")
    parser.add_argument("--embedder", choices=["multilingual"])
    parser.add_argument("--only", nargs="+", default=DEFAULT_SETS, help="folders or files in DATA")
    parser.add_argument("--most", type=int, help="sample this many pairs from a larger file")
    arguments = parser.parse_args()

    check = CountingCheck(model=not arguments.words_only)
    namespace = f"quality-{uuid.uuid4().hex[:8]}"
    with SemanticCache(namespace=namespace, check=check, embedder=arguments.embedder) as cache:
        cache.load_models()
        try:
            for name in arguments.only:
                files = files_of(arguments.data, name)
                if name.startswith("streams"):
                    for file in files:
                        report_stream(cache, check, file)
                else:
                    report_pairs(cache, files, arguments.most)
        finally:
            cache.invalidate_all()


if __name__ == "__main__":
    main()
