"""How many hits are right, measured through put and get with the default settings.

    python benchmarks/quality.py DATA [--words-only] [--embedder multilingual] [--only test ...]

DATA holds test/ and languages/ (labelled pairs) and streams/ (questions with their answers).
The database is $ASKONCE_DATABASE_URL, or the local one. The run uses a namespace of its own.
"""

import argparse
import time
import uuid
from pathlib import Path
from statistics import mean, median

from askonce import Answer, SemanticCache, make_scope
from askonce.evaluation.tables import read_rows
from askonce.matching import MatchCheck

FOLDERS = ["test", "streams", "languages"]


class CountingCheck(MatchCheck):
    model_runs = 0

    def judge(self, *args, **options):
        verdict = super().judge(*args, **options)
        self.model_runs += verdict.reason.startswith("the model")
        return verdict


def put(cache, miss, text):
    cache.put(miss, Answer(text, sources=[], personal=False))


def served(cache, file, language):
    """For each label, whether each pair's second question got the answer to its first."""
    hits = {"1": [], "0": []}
    for number, row in enumerate(read_rows(file, ["question_a", "question_b", "same"])):
        scope = make_scope(f"{file.stem}-{number}", language, "v1")
        put(cache, cache.get(scope, row["question_a"]), "an answer")
        hits[row["same"]].append(cache.get(scope, row["question_b"]).hit)
    return [mean(hits[label]) if hits[label] else None for label in "10"]


def percent(share):
    return "" if share is None else f"{share:.1%}"


def report_pairs(cache, folder):
    print(f"\n{folder.name:12} {'right':>7} {'wrong':>7}")
    shares = []
    for file in sorted(folder.glob("*.tsv")):
        language = file.stem.rpartition("_")[2] if folder.name == "languages" else "en"
        shares.append(served(cache, file, language))
        print(f"{file.stem:12}", *(f"{percent(share):>7}" for share in shares[-1]), flush=True)
    means = [mean(s for s in column if s is not None) for column in zip(*shares, strict=True)]
    print(f"{'mean':12}", *(f"{percent(share):>7}" for share in means))


def report_stream(cache, check, file):
    scope = make_scope(file.stem, "en", "v1")
    wrong, reached_model, paraphrase_ms = [], [], []
    for row in read_rows(file, ["question", "answer"]):
        runs, start = check.model_runs, time.perf_counter()
        result = cache.get(scope, row["question"])
        elapsed_ms = (time.perf_counter() - start) * 1000
        if not result.hit:
            reached_model.append(check.model_runs > runs)
            put(cache, result, row["answer"])
            continue
        wrong.append(result.answer != row["answer"])
        if result.matched_question != row["question"]:
            paraphrase_ms.append(elapsed_ms)
    print(f"\nstream {file.stem}: {len(wrong) / (len(wrong) + len(reached_model)):.1%} hits")
    print(f"  {mean(wrong):.1%} of the hits are wrong")
    print(f"  {mean(reached_model):.1%} of the misses reached the model")
    print(f"  {median(paraphrase_ms):.1f} ms for the median paraphrase hit")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--words-only", action="store_true", help="leave out the model check")
    parser.add_argument("--embedder", choices=["multilingual"])
    parser.add_argument("--only", nargs="+", choices=FOLDERS, default=FOLDERS)
    arguments = parser.parse_args()

    check = CountingCheck(model=not arguments.words_only)
    namespace = f"quality-{uuid.uuid4().hex[:8]}"
    with SemanticCache(namespace=namespace, check=check, embedder=arguments.embedder) as cache:
        cache.load_models()
        try:
            for name in arguments.only:
                if name == "streams":
                    for file in sorted((arguments.data / name).glob("*.tsv")):
                        report_stream(cache, check, file)
                else:
                    report_pairs(cache, arguments.data / name)
        finally:
            cache.invalidate_all()


if __name__ == "__main__":
    main()
