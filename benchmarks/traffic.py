"""Writes, mixed traffic, text calls and start-up."""

import asyncio
import itertools
import multiprocessing
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import psutil

from askonce import Answer, SemanticCache
from benchmarks.contenders import Askonce, RedisVL, scope
from benchmarks.timing import Figure, race

ENTRIES = 10_000
SECONDS = 5
_IMPORT = "import time; began = time.perf_counter(); {}; print(time.perf_counter() - began)"
_WORKER = """
import sys
from askonce import Answer, SemanticCache
url, *languages = sys.argv[1:]
cache = SemanticCache(url=url)
cache.load_models(languages)
for language in languages:
    for question in ("How much is shipping?", "What does delivery cost?", "Is shipping free?"):
        scope = ("acme", language, "v1")
        cache.ask(scope, question, lambda _: Answer("Five euros.", sources=[], personal=False))
print(flush=True)
sys.stdin.read()
"""


def filled(servers, pool):
    questions = pool.first(ENTRIES)
    contenders = [Askonce(servers), RedisVL(servers)]
    for contender in contenders:
        contender.fill("acme", questions.texts, questions.vectors)
    servers.settle()
    return questions, contenders


async def one_store(servers, pool):
    questions, contenders = filled(servers, pool)
    new = zip(questions.unseen_texts, questions.unseen_vectors[:3_000].tolist(), strict=False)
    requests = [("acme", text, vector) for text, vector in new]
    return await race("store with 3 sources", {c.name: c.store for c in contenders}, requests)


def _work_blocking(kind, servers, queries, ready, rates):
    contender, queries = kind(servers), queries.tolist()
    ready.wait()
    began, done = time.monotonic(), 0
    while time.monotonic() - began < SECONDS:
        done += 1
        if done % 10:
            contender.lookup("acme", queries[done % 2_000])
        else:
            contender.store("acme", f"{began} {done}", queries[2_000 + done // 10 % 2_500])
    rates.put(done / (time.monotonic() - began))


def _mixed_queries(questions, part):
    """2,000 vectors to look up, then 2,500 to store."""
    return np.concatenate([questions.queries(2_000), questions.unseen_vectors[part::4]])


async def four_processes(servers, pool):
    questions, contenders = filled(servers, pool)
    spawn, figures = multiprocessing.get_context("spawn"), []
    for contender in contenders:
        ready, rates = spawn.Barrier(4), spawn.Queue()
        workers = [
            spawn.Process(
                target=_work_blocking,
                args=(type(contender), servers, _mixed_queries(questions, part), ready, rates),
            )
            for part in range(4)
        ]
        for worker in workers:
            worker.start()
        rate = sum(rates.get(timeout=120) for _ in workers)
        for worker in workers:
            worker.join()
        figures.append(Figure("4 processes, 10% writes", contender.name, rate, "calls/s"))
    return figures


async def many_tasks(servers, pool):
    questions, contenders = filled(servers, pool)
    reads, writes = questions.queries(2_000).tolist(), questions.unseen_vectors.tolist()

    async def work(contender, began, numbers):
        while time.monotonic() - began < SECONDS:
            if (n := next(numbers)) % 10:
                await contender.lookup_async("acme", reads[n % len(reads)])
            else:
                await contender.store_async("acme", str(n), writes[n // 10 % len(writes)])

    figures = []
    for contender in contenders:
        began, numbers = time.monotonic(), itertools.count()
        await asyncio.gather(*(work(contender, began, numbers) for _ in range(64)))
        rate = next(numbers) / (time.monotonic() - began)
        figures.append(Figure("64 tasks, 10% writes", contender.name, rate, "calls/s"))
    return figures


async def by_text(servers, pool):
    """Both embed with all-MiniLM-L6-v2 on their default runtime. Only askonce checks a match."""
    from redisvl.query.filter import Tag
    from redisvl.utils.vectorize import HFTextVectorizer

    questions = pool.first(ENTRIES)
    ours = SemanticCache(url=servers.url, embedder="all-MiniLM-L6-v2")
    ours.load_models()
    answers = [
        (text, Answer("Yes.", sources=[], personal=False, ttl_s=86_400)) for text in questions.texts
    ]
    ours.warm(scope("acme"), answers, vectors=questions.vectors)
    theirs = RedisVL(servers, vectorizer=HFTextVectorizer("sentence-transformers/all-MiniLM-L6-v2"))
    theirs.fill("acme", questions.texts, questions.vectors)
    servers.settle()
    calls = {
        "askonce": lambda text: ours.get(scope("acme"), text),
        "RedisVL": lambda text: theirs.cache.check(text, filter_expression=Tag("tenant") == "acme"),
    }
    repeats = [(text,) for text in questions.texts[:1_000]]
    unseen = [(text,) for text in questions.unseen_texts[:1_000]]
    return await race("get, a repeat", calls, repeats) + await race("get, a miss", calls, unseen)


async def imports(servers, pool):
    figures = []
    for statement in ["import askonce", "from askonce import SemanticCache"]:
        command = [sys.executable, "-c", _IMPORT.format(statement)]
        times = [float(subprocess.check_output(command)) for _ in range(7)]
        figures.append(Figure(f"`{statement}`", "askonce", np.median(times) * 1e3, "ms"))
    return figures


async def worker_memory(servers, pool):
    """The memory that only the second of two workers holds. Neither is forked from the other."""
    figures = []
    for languages in (["en"], ["en", "de"]):
        command, pipe = [sys.executable, "-c", _WORKER, servers.url, *languages], subprocess.PIPE
        with ExitStack() as workers:
            for _ in range(2):
                worker = workers.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
                worker.stdout.readline()
            own = psutil.Process(worker.pid).memory_full_info().uss / 1e6
        figures.append(Figure(f"a further worker, {' + '.join(languages)}", "askonce", own, "MB"))
    return figures
