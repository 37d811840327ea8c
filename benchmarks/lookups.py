"""`lookup`, by the size and number of scopes."""

import json
import subprocess
import sys
import time

import numpy as np
import psutil

from askonce import Answer
from benchmarks.contenders import Askonce, GPTCache, PlainPgvector, RedisHnsw, RedisVL, scope
from benchmarks.questions import THRESHOLD
from benchmarks.timing import Figure, race, recall

_FIRST_LOOKUP = """
import json, sys, time
from askonce import SemanticCache
url, threshold, vector = json.load(sys.stdin)
cache = SemanticCache(threshold, url=url)
began = time.perf_counter()
assert cache.lookup(("acme", "en", "v1"), vector)
print(time.perf_counter() - began)
"""


def requests_for(questions, count):
    queries = questions.queries(count)
    return [("acme", query.tolist()) for query in queries], questions.exact_hits(queries)


def warm_up(contender, requests):
    """A running process has its hint. The first lookup of a new one is timed apart."""
    for request in requests[:3]:
        contender.lookup(*request)
    contender.cache.flush()


async def one_scope(servers, pool, entries, dimensions, slow_peers=True):
    questions = pool.first(entries, dimensions)
    kinds = [Askonce, RedisVL] + [GPTCache, PlainPgvector] * (dimensions == 384 and slow_peers)
    contenders = [kind(servers, dimensions) for kind in kinds]
    size, figures = f"{entries:,} entries, {dimensions:,} dimensions", []
    for contender in contenders:
        began = time.perf_counter()
        contender.fill("acme", questions.texts, questions.vectors)
        if entries == 100_000 and isinstance(contender, Askonce | RedisVL):
            figures.append(
                Figure(f"fill, {size}", contender.name, time.perf_counter() - began, "s")
            )
    servers.settle()
    requests, hits = requests_for(questions, 3_000 if entries < 100_000 else 800)
    warm_up(contenders[0], requests)
    calls = {contender.name: contender.lookup for contender in contenders}
    figures += await race(f"lookup, {size}", calls, requests, hits)
    calls = {contender.name: contender.lookup_async for contender in contenders[:2]}
    figures += await race(f"async lookup, {size}", calls, requests, hits)
    if entries == 100_000:
        given = json.dumps([servers.url, THRESHOLD, questions.vectors[0].tolist()]).encode()
        command = [sys.executable, "-c", _FIRST_LOOKUP]
        times = [float(subprocess.check_output(command, input=given)) for _ in range(5)]
        figures.append(Figure(f"first lookup, {size}", "askonce", np.median(times) * 1e3, "ms"))
    return figures


async def against_hnsw(servers, pool):
    """Redis searches as narrowly as it can while finding 99.9% of the hits."""
    questions = pool.first(100_000)
    ours, theirs = Askonce(servers), RedisHnsw(servers)
    for contender in (ours, theirs):
        contender.fill("acme", questions.texts, questions.vectors)
    servers.settle()
    requests, hits = requests_for(questions, 6_000)
    while recall([theirs.lookup(*r) for r in requests], hits) < 0.999 and theirs.breadth < 1_000:
        theirs.breadth = int(theirs.breadth * 1.5)
    warm_up(ours, requests)
    calls = {ours.name: ours.lookup, f"{theirs.name}, EF {theirs.breadth}": theirs.lookup}
    return await race("lookup, 100,000 entries, at equal recall", calls, requests, hits)


async def many_tenants(servers, pool):
    questions = pool.first(100_000)
    contenders = [Askonce(servers), RedisVL(servers)]
    for contender in contenders:
        for start in range(0, 100_000, 100):
            rows = slice(start, start + 100)
            contender.fill(
                f"t{start // 100}", questions.texts[rows], questions.vectors[rows], start
            )
    servers.settle()
    rows = questions.random.integers(100_000, size=20_000)
    queries = questions.near(rows)
    queries[::2] = questions.random.choice(questions.unseen_vectors, len(rows) // 2)
    requests, hits = [], []
    for row, query in zip(rows, queries, strict=True):
        first = row // 100 * 100
        similarities = questions.vectors[first : first + 100] @ query
        best = max(similarities.max() - 1e-6, THRESHOLD)
        requests.append((f"t{row // 100}", query.tolist()))
        hits.append(set((first + np.flatnonzero(similarities >= best)).tolist()))
    calls = {contender.name: contender.lookup for contender in contenders}
    return await race("lookup, 1,000 tenants of 100 entries", calls, requests, hits)


async def large_purge(servers, pool):
    questions, ours, times = pool.first(25_000), Askonce(servers), []
    answers = [(text, Answer("Yes.", sources=["page"], personal=False)) for text in questions.texts]
    for _ in range(3):
        stored = ours.cache.warm(scope("acme"), answers, vectors=questions.vectors)
        began = time.perf_counter()
        assert ours.cache.invalidate_source("page") == stored
        times.append((time.perf_counter() - began) * 1e3)
    return [Figure("purge a source with 25,000 entries", ours.name, np.median(times), "ms")]


async def a_million(servers, pool):
    questions, work = pool.first(1_000_000), "1,000,000 entries"
    ours = Askonce(servers)
    for start in range(0, 1_000_000, 50_000):
        rows = slice(start, start + 50_000)
        ours.fill("acme", questions.texts[rows], questions.vectors[rows], start)
    servers.settle()
    requests, hits = requests_for(questions, 4_000)
    before = psutil.Process().memory_info().rss
    warm_up(ours, requests)
    figures = await race(f"lookup, {work}", {ours.name: ours.lookup}, requests, hits)
    grown = max(psutil.Process().memory_info().rss - before, ours.cache._engine.search.hints.bytes)
    return [*figures, Figure(f"process memory, {work}", ours.name, grown / 1e6, "bytes an entry")]
