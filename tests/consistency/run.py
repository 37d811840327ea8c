"""Running clients on several processes, while killing them and their database."""

import itertools
import multiprocessing
import time
from functools import partial

import psycopg

from tests.consistency.client import CLIENTS_PER_PROCESS, serve
from tests.consistency.history import events_in, judge
from tests.consistency.semantic import create_pages
from tests.support import crash_a_backend, kill

_STUCK_AFTER_S = 60


class Fleet:
    """The client processes. Each first calls `sabotage`, with which a test removes a guard."""

    def __init__(self, url, folder, workload, *, seed, sabotage=None):
        create_pages(url)
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["tests.consistency.workload"])
        self._done = self._context.RawArray("q", workload.processes * CLIENTS_PER_PROCESS)
        self._folder, self._lives = folder, itertools.count()
        self._serve = partial(
            serve, url, folder, seed=seed, done=self._done, workload=workload, sabotage=sabotage
        )
        self._processes = [self._start(slot) for slot in range(workload.processes)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()

    def wait_for(self, operations):
        """Return once the clients have finished that many operations in all."""
        seen, seen_at = 0, time.monotonic()
        while (now_done := sum(self._done)) < operations:
            if now_done > seen:
                seen, seen_at = now_done, time.monotonic()
            assert time.monotonic() - seen_at < _STUCK_AFTER_S, "the clients have stopped"
            time.sleep(0.02)
        return now_done

    def restart(self, slot):
        self._processes[slot].kill()
        self._processes[slot] = self._start(slot)

    def verdict(self):
        return judge(partial(events_in, self._folder))

    def _start(self, slot):
        options = {"life": next(self._lives), "slot": slot}
        (process := self._context.Process(target=self._serve, kwargs=options, daemon=True)).start()
        return process


def check(url, folder, workload, *, operations, seed, server=None, faults=0):
    """Run at least that many operations, with `faults` spread evenly among them, and judge them.

    The faults take turns: a client process is killed, then all of `server`, then another client
    process, then one backend of `server`. Without a server of our own, connections are cut instead.
    """
    slots = itertools.cycle(range(workload.processes))
    with Fleet(url, folder, workload, seed=seed) as fleet:
        for fault in range(faults):
            fleet.wait_for(operations * (fault + 1) / (faults + 1))
            if fault % 2 == 0:
                fleet.restart(next(slots))
            elif not server:
                _cut_connections(url)
            elif fault % 4 == 1:
                kill(server)
                server.start()
            else:
                crash_a_backend(server)
        fleet.wait_for(operations)
    return fleet.verdict()


def _cut_connections(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("""
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'askonce'""")
