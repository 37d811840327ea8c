"""Small things that many tests use."""

import asyncio
import os
import re
import signal
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
import psutil
import psycopg

from askonce import Answer, make_scope
from askonce.embedding import CallableEmbedder

ACME = make_scope("acme", "en", "v1")
GLOBEX = make_scope("globex", "en", "v1")


def answer(text="an answer", sources=("policy",), **options):
    return Answer(text, sources=sources, **{"personal": False, **options})


def with_database(url, name):
    return f"{url.rpartition('/')[0]}/{name}"


def execute(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else None


def eventually(condition, within_s=30):
    """Wait for background work. The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + within_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def _signal(server, number):
    postmaster = psutil.Process(server.pid)
    postmaster.suspend()  # so that it starts no child behind our back
    for process in [*postmaster.children(), postmaster]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def kill(server):
    """End every process of a test's own Postgres, with no chance to write anything."""
    _signal(server, signal.SIGKILL)
    eventually(lambda: not server.running())


def crash_a_backend(server):
    """Kill one backend of a test's own Postgres, which then recovers without a restart."""

    def accepts_connections():
        with suppress(psycopg.OperationalError):
            return execute(server.url, "SELECT 1")
        return False

    with psycopg.connect(server.url) as victim, psycopg.connect(server.url) as bystander:
        ended = psutil.Process(bystander.info.backend_pid)  # once the server has noticed the crash
        os.kill(victim.info.backend_pid, signal.SIGKILL)
        eventually(lambda: not ended.is_running())
    eventually(accepts_connections)


@contextmanager
def frozen(server):
    _signal(server, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal(server, signal.SIGCONT)


class Clock:
    def __init__(self, seconds=0.0):
        self.seconds = seconds

    def now(self):
        return self.seconds


def bag_of_words(text, dimensions=256):
    """An embedding whose similarities a test can work out: shared words over all words."""
    vector = np.zeros(dimensions)
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % dimensions] += 1
    return vector


# Options for a cache that matches by text with no model, for tests that are not about matching.
WORDS = {"threshold": 0.8, "embedder": CallableEmbedder("words", bag_of_words), "check": False}


@cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_loop.cache_clear)  # its thread stays behind


class Awaited:
    """Calls an async object's methods on an event loop, and blocks for the result."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        attribute = getattr(self._target, name)
        if not callable(attribute):
            return attribute
        return lambda *args, **options: asyncio.run_coroutine_threadsafe(
            attribute(*args, **options), _loop()
        ).result()
