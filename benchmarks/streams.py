"""`get` by text on real streams of questions, beside RedisVL.

Both embed with all-MiniLM-L6-v2 on their default runtime, and use their default thresholds. Only
askonce checks a match. A stream is a file with the columns `question` and `answer`.
"""

import asyncio
import logging
import time
from collections import defaultdict

import numpy as np
from redisvl.query.filter import Tag
from redisvl.utils.vectorize import HFTextVectorizer

from askonce import Answer, AsyncSemanticCache, Reason, SemanticCache
from askonce.tables import read_rows
from benchmarks.contenders import RedisVL, scope
from benchmarks.timing import TURN, Figure

# RedisVL warns on every async call that its vectorizer is a blocking one.
logging.getLogger("redisvl").setLevel(logging.ERROR)

TASKS = 64
IN_TENANT = Tag("tenant") == "acme"


class Ours:
    name = "askonce"

    def __init__(self, servers):
        self.cache = SemanticCache(url=servers.url)
        self.async_cache = AsyncSemanticCache(url=servers.url)
        self.cache.load_models()

    def get(self, question):
        self.result = self.cache.get(scope("acme"), question)
        return self.result.answer

    def put(self, question, answer):
        self.cache.put(self.result, Answer(answer, sources=[], personal=False))

    async def get_async(self, question):
        """Whether the call was really looked up. One that was turned away does not count."""
        return (await self.async_cache.get(scope("acme"), question)).reason != Reason.OVERLOADED


class Theirs:
    name = "RedisVL"

    def __init__(self, servers):
        vectorizer = HFTextVectorizer("sentence-transformers/all-MiniLM-L6-v2")
        self.cache = RedisVL(servers, vectorizer=vectorizer).cache

    def get(self, question):
        hits = self.cache.check(question, filter_expression=IN_TENANT)
        return hits[0]["response"] if hits else None

    def put(self, question, answer):
        self.cache.store(question, answer, filters={"tenant": "acme"})

    async def get_async(self, question):
        await self.cache.acheck(question, filter_expression=IN_TENANT)
        return True


def read_stream(file):
    return [(row["question"], row["answer"]) for row in read_rows(file, ["question", "answer"])]


async def by_text(servers, file):
    """Replay the stream in order, and store each miss. Only `get` is timed."""
    rows = read_stream(file)
    contenders = [Ours(servers), Theirs(servers)]
    times, served = defaultdict(list), defaultdict(list)
    for start in range(0, len(rows), TURN):
        for contender in contenders:
            for question, answer in rows[start : start + TURN]:
                began = time.perf_counter()
                cached = contender.get(question)
                times[contender].append((time.perf_counter() - began) * 1e6)
                if cached is None:
                    contender.put(question, answer)
                else:
                    served[contender].append(cached == answer)
    figures = []
    for contender in contenders:
        median, p99 = np.percentile(times[contender], [50, 99])
        hits, wrong = len(served[contender]) / len(rows), 1 - np.mean(served[contender])
        name = f"{contender.name}: {hits:.1%} hits, {wrong:.1%} of them wrong"
        figures.append(Figure(f"get, {file.stem}", name, median, p99=p99))
    return figures


async def many_tasks(servers, file):
    """Store the misses of the stream's first 1,500 questions, then ask the next 1,000 at once."""
    rows = read_stream(file)

    async def work(contender, questions):
        return sum([await contender.get_async(question) for question, _ in questions])

    figures = []
    for contender in (Ours(servers), Theirs(servers)):
        for question, answer in rows[:1_500]:
            if contender.get(question) is None:
                contender.put(question, answer)
        began, questions = time.perf_counter(), iter(rows[1_500:2_500])
        answered = sum(await asyncio.gather(*(work(contender, questions) for _ in range(TASKS))))
        rate = answered / (time.perf_counter() - began)
        name = contender.name + (f", {1_000 - answered} turned away" if answered < 1_000 else "")
        figures.append(Figure(f"get with {TASKS} tasks, {file.stem}", name, rate, "calls/s"))
    return figures
