"""Running clients on several processes, while killing them and their database."""

import itertools
import multiprocessing
import random
import time
from functools import partial

import psycopg

from tests.consistency.client import CLIENTS_PER_PROCESS, create_documents, serve
from tests.consistency.history import events_in, judge
from tests.support import kill

PROCESSES = 4
_STUCK_AFTER_S = 60


def check(url, folder, *, operations, seed, server=None, faults=0):
    """Run at least that many operations, with `faults` spread evenly among them, and judge them.

    The faults take turns: a process is killed, then `server`. Without a server of our own to
    kill, every connection to the database is cut instead.
    """
    create_documents(url)
    context, rng = multiprocessing.get_context("forkserver"), random.Random(seed)
    context.set_forkserver_preload(["tests.consistency.client"])
    done = context.RawArray("q", PROCESSES * CLIENTS_PER_PROCESS)
    lives = itertools.count()

    def start(slot):
        life = next(lives)
        arguments = url, folder / f"{life}.jsonl", f"{seed} {life}", slot, done
        (process := context.Process(target=serve, args=arguments, daemon=True)).start()
        return process

    processes = [start(slot) for slot in range(PROCESSES)]
    try:
        for fault in range(faults):
            _wait_for(done, operations * (fault + 1) / (faults + 1))
            if fault % 2 == 0:
                processes[slot := rng.randrange(PROCESSES)].kill()
                processes[slot] = start(slot)
            elif server:
                kill(server)
                server.start()
            else:
                _cut_connections(url)
        _wait_for(done, operations)
    finally:
        for process in processes:
            process.kill()
            process.join()
    return judge(partial(events_in, folder))


def _wait_for(done, operations):
    seen, seen_at = 0, time.monotonic()
    while (now_done := sum(done)) < operations:
        if now_done > seen:
            seen, seen_at = now_done, time.monotonic()
        assert time.monotonic() - seen_at < _STUCK_AFTER_S, "the clients have stopped"
        time.sleep(0.02)


def _cut_connections(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("""
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'askonce'""")
