"""The two servers, both over loopback TCP and on their default settings."""

import gc
import socket
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import redis

from askonce import upgrade
from askonce.db.local import LocalServer


@dataclass
class Servers:
    url: str
    redis_port: int

    def sql(self, query):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def settle(self):
        """Do now what autovacuum does within a minute of a load, so that it disturbs no timing."""
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")


@contextmanager
def scratch_postgres():
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = LocalServer(Path(folder), port=probe.getsockname()[1])
        probe.close()
        server.start()
        try:
            upgrade(server.url)
            yield server.url
        finally:
            server.stop(immediate=True)


@contextmanager
def empty_servers(redis_port):
    """A new Postgres, and the Redis on that port, which must be empty and is left so."""
    client = redis.Redis("127.0.0.1", redis_port, protocol=2)
    if client.dbsize():
        raise SystemExit(f"The Redis on port {redis_port} holds data. Give it a scratch one.")
    try:
        with scratch_postgres() as url:
            yield Servers(url, redis_port)
            gc.collect()  # the run's caches close themselves once they are dropped
            time.sleep(2)
    finally:
        client.flushall()
