"""Time this checkout beside others, to see whether a change has made a call slower.

    git worktree add ../before COMMIT
    python -m benchmarks.versions ../before

Each checkout runs in a process of its own, with its own database on one scratch Postgres. They get
the same calls in short turns, so that a slow spell of the machine falls on all of them. Processes
of the same code differ by a few percent, so everything is repeated with new ones.
"""

import argparse
import multiprocessing
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psycopg
from psycopg.conninfo import make_conninfo

ENTRIES = 1_000
DIMENSIONS = 384
CALLS_PER_TURN = 40
READ, WRITTEN = ("acme", "en", "v1"), ("acme", "en", "v2")
SOURCES = ["returns", "shipping", "warranty"]
WORKS = (
    "lookup, a hit",
    "lookup, a miss",
    "get, a repeat",
    "get with a context, a repeat",
    "get with a vector, a miss",
    "store, 3 sources",
    "store, no source",
)


def question(number):
    return f"How do I return item {number} of the catalogue?"


def serve(checkout, url, pipe):
    """Fill a cache from this checkout, and then time each turn that the pipe asks for."""
    sys.path.insert(0, str(checkout / "src"))
    import askonce

    assert Path(askonce.__file__).is_relative_to(checkout), f"{checkout} holds no src/askonce"
    askonce.upgrade(url)
    random = np.random.default_rng(1)
    stored = random.normal(size=(ENTRIES, DIMENSIONS))
    with askonce.SemanticCache(0.9, url=url) as cache:
        for number, vector in enumerate(stored):
            for context in (None, "chat"):
                cache.store(READ, question(number), vector, "Soon.", SOURCES, context=context)

        # Each takes the number of an entry, a vector near that entry's, and an unrelated vector.
        calls = (
            lambda n, near, far: cache.lookup(READ, near) is not None,
            lambda n, near, far: cache.lookup(READ, far) is None,
            lambda n, near, far: cache.get(READ, question(n), vector=near).hit,
            lambda n, near, far: cache.get(READ, question(n), vector=near, context="chat").hit,
            lambda n, near, far: not cache.get(READ, question(-n - 1), vector=far).hit,
            lambda n, near, far: cache.store(WRITTEN, question(n), far, "Yes.", SOURCES),
            lambda n, near, far: cache.store(WRITTEN, question(n), far, "Yes.", []),
        )
        pipe.send("ready")
        for work in iter(pipe.recv, None):
            call, times = calls[WORKS.index(work)], []
            numbers = random.integers(ENTRIES, size=CALLS_PER_TURN)
            far = random.normal(size=(CALLS_PER_TURN, DIMENSIONS))
            near = stored[numbers] + 0.2 * far
            for arguments in zip(numbers.tolist(), near.tolist(), far.tolist(), strict=True):
                began = time.perf_counter()
                as_expected = call(*arguments)
                times.append((time.perf_counter() - began) * 1e6)
                assert as_expected, work
            pipe.send(times)


def start(checkout, server_url, database):
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database}")
    ours, theirs = multiprocessing.Pipe()
    url = make_conninfo(server_url, dbname=database)
    process = multiprocessing.get_context("spawn").Process(
        target=serve, args=(checkout, url, theirs), daemon=True
    )
    process.start()
    theirs.close()
    return process, ours


def main():
    from benchmarks.servers import scratch_postgres  # a worker must not import this askonce

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--turns", type=int, default=25)
    options = parser.parse_args()
    checkouts = [path.resolve() for path in (*options.checkouts, Path(__file__).parents[1])]

    times = defaultdict(list)
    with scratch_postgres() as url:
        for repeat in range(options.repeats):
            workers = [start(path, url, f"run_{repeat}_{n}") for n, path in enumerate(checkouts)]
            for _, pipe in workers:
                pipe.recv()
            for work in WORKS:
                for turn in range(options.turns + 1):
                    for n, (_, pipe) in enumerate(workers):
                        pipe.send(work)
                        taken = pipe.recv()
                        times[work, n] += taken if turn else []  # the first turn only warms up
            for process, pipe in workers:
                pipe.send(None)
                process.join()

    print(f"{'Median, in µs':28}", *(f"{path.name:>16}" for path in checkouts))
    for work in WORKS:
        medians = [np.median(times[work, n]) for n in range(len(checkouts))]
        print(f"{work:28}", *(f"{each:8.0f} {each / medians[0] - 1:+7.1%}" for each in medians))


if __name__ == "__main__":
    main()
