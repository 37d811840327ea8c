"""One client of the cache, and the process that runs a few of them.

The operations are written once, as coroutines. An async client runs them as one task. A blocking
client runs them on a thread of its own, where nothing that they await ever suspends.
"""

import asyncio
import inspect
import random
import string
import threading
import time
import traceback
from contextlib import asynccontextmanager

import psycopg

from askonce import AsyncSemanticCache, SemanticCache, UnavailableError
from askonce.backend import single_flight
from askonce.caches import BlockingCaches, Caches
from askonce.db.errors import BusyError
from askonce.sharing import SharingCheck
from tests.consistency.history import Log
from tests.support import WORDS

CLIENTS_PER_PROCESS = 3
_TOKEN_LETTERS = 12
# Two answers agree if their tokens start with the same label.
_LEARNING = {
    "threshold": 0.6,
    "wrong_hit_budget": 0.05,
    "comparator": lambda cached, fresh: cached[:-_TOKEN_LETTERS] == fresh[:-_TOKEN_LETTERS],
}


def cache_options(workload):
    return WORDS | {"timeout_s": 10} | (_LEARNING if workload.learns else {})


def serve(url, folder, life, seed, slot, done, workload, sabotage):
    """Run one process's clients until it is killed. Odd slots use the async API."""
    single_flight._LEASE_S = 0.5  # or everyone would idle behind each process that is killed
    SharingCheck.refusal = lambda *_, **__: None  # it could take a random token for a secret
    if sabotage:
        sabotage()
    log = Log(folder, life)
    if workload.open_cache:
        kind, cache, caches = BlockingClient, workload.open_cache(log), None
    else:
        kind, options = AsyncClient if slot % 2 else BlockingClient, cache_options(workload)
        cache, caches = kind.Cache(url=url, **options), kind.Caches(url, timeout_s=10)
    kind.run_all(
        kind(url, cache, caches, log, random.Random(f"{seed} {life} {n}"), workload).work(done, n)
        for n in range(slot * CLIENTS_PER_PROCESS, (slot + 1) * CLIENTS_PER_PROCESS)
    )


async def result_of(call):
    """What a call to either API returned."""
    return await call if inspect.isawaitable(call) else call


class Client:
    def __init__(self, url, cache, caches, log, rng, workload):
        self.url, self.cache, self.caches = url, cache, caches
        self.log, self.rng, self.workload = log, rng, workload
        self.database = None  # the application's own connection

    async def work(self, done, number):
        while True:
            try:
                if self.database is None or self.database.closed:
                    self.database = await result_of(
                        self.Connection.connect(self.url, autocommit=True, prepare_threshold=None)
                    )
                await self.pick(self.workload.operations)(self)
                done[number] += 1
                await self.sleep(0)  # a hit in L0 would never let another task run
            except BusyError as error:
                self.log.record("violation", rule="deadlock", message=str(error))
            except psycopg.errors.DeadlockDetected:  # the application's to retry, like any other
                self.log.record("interruption", how="by a deadlock in the application's SQL")
            except (UnavailableError, psycopg.OperationalError):
                self.log.record("interruption", how="by an outage")
                await self.sleep(0.1)
            except Exception:
                self.log.record("violation", rule="error", message=traceback.format_exc())
                await self.sleep(0.1)

    def pick(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    async def sql(self, query, *parameters):
        cursor = await result_of(self.database.execute(query, parameters or None))
        return await result_of(cursor.fetchall()) if cursor.description else None

    @asynccontextmanager
    async def transaction(self):
        await self.sql("BEGIN")
        try:
            yield
        except Exception:
            await self.sql("ROLLBACK")
            raise
        await self.sql("COMMIT")

    async def build(self, how, place, targets, *, versions=None, personal=False, label=""):
        """Build an answer from the targets as they are now, as an application does after a miss."""
        await self.sql("SELECT")  # an application cannot read its documents during an outage
        token = label + "".join(self.rng.choices(string.ascii_lowercase, k=_TOKEN_LETTERS))
        depends = dict.fromkeys(targets, time.monotonic()) | (versions or {})
        facts = {"token": token, "place": place, "depends": depends, "personal": personal}
        self.log.record("answer", how=how, **facts)
        await self.sleep(self.pick(self.workload.generation_s))  # room for a purge to overtake it
        return token

    def saw(self, how, place, token, started):
        self.log.record("hit", how=how, place=place, token=token, started=started)

    def wrote(self, token, ttl_s, depends=None):
        """Record that a write has returned, whether it stored the answer or not."""
        facts = {"token": token, "ttl_s": ttl_s, "depends": depends or {}}
        self.log.record("written", ended=time.monotonic(), **facts)

    def purged(self, how, target, before, grace_s=0):
        in_force = time.monotonic() + grace_s
        self.log.record("purge", how=how, target=target, before=before, in_force=in_force)

    async def purge_in_transaction(self, how, target, purge, grace_s=0):
        """Such a purge also covers the answers that are built while its transaction is open."""
        async with self.transaction():
            await result_of(purge())
            await self.sleep(self.rng.choice([0, 0.02]))
            before = time.monotonic()
        self.purged(how, target, before, grace_s)


class BlockingClient(Client):
    Cache, Caches, Connection = SemanticCache, BlockingCaches, psycopg.Connection

    async def sleep(self, seconds):
        if seconds:
            time.sleep(seconds)

    def callback(self, function):
        """A coroutine function, in the form that this API takes for `generate` and `compute`."""
        return lambda *arguments: _finish(function(*arguments))

    @staticmethod
    def run_all(coroutines):
        for coroutine in coroutines:
            threading.Thread(target=_finish, args=[coroutine], daemon=True).start()
        threading.Event().wait()


class AsyncClient(Client):
    Cache, Caches, Connection = AsyncSemanticCache, Caches, psycopg.AsyncConnection
    sleep = staticmethod(asyncio.sleep)

    def callback(self, function):
        return function

    @staticmethod
    def run_all(coroutines):
        async def main():
            await asyncio.gather(*coroutines)

        asyncio.run(main())


def _finish(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("a blocking client has no event loop to wait on")
