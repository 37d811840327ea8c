"""Steady stores, hits, expiry, eviction and purges. Latency, memory and disk should level off."""

import itertools
import time
from collections import deque

import click
import numpy as np
import psutil

from askonce import SemanticCache
from benchmarks.servers import Servers, scratch_postgres

TENANTS = 5
SOURCES = 2_000
STORES_PER_SECOND = 100
LOOKUPS_PER_STORE = 9
ON_DISK = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relnamespace = 'askonce'::regnamespace AND relkind = 'r'"""


@click.command()
@click.option("--minutes", default=15)
def main(minutes):
    """Print a line a minute. Half of the entries live 30 s, the rest until evicted or purged."""
    random, recent, numbers = np.random.default_rng(0), deque(maxlen=2_000), itertools.count()
    click.echo("| Minute | Median µs | p99 µs | Entries | Hints MB | Process MB | Disk MB |")
    click.echo("|--:" * 7 + "|")
    with scratch_postgres() as url, SemanticCache(0.9, url=url, max_size_mb=20) as cache:
        database, began = Servers(url, 0), time.monotonic()
        for minute in range(1, minutes + 1):
            times = []
            while time.monotonic() < began + 60 * minute:
                n = next(numbers)
                scope, vector = (f"t{n % TENANTS}", "en", "v1"), random.normal(size=384)
                sources = [str(id) for id in random.integers(SOURCES, size=3)]
                cache.store(scope, str(n), vector, "answer " * 30, sources, ttl_s=[30, 1e6][n % 2])
                recent.append((scope, vector))
                for back in random.integers(len(recent), size=LOOKUPS_PER_STORE):
                    started = time.perf_counter()
                    cache.lookup(*recent[back])
                    times.append((time.perf_counter() - started) * 1e6)
                if n % 100 == 0:
                    cache.invalidate_source(sources[0])
                time.sleep(max(began + n / STORES_PER_SECOND - time.monotonic(), 0))
            [(entries,)] = database.sql("SELECT count(*) FROM askonce.entries")
            sizes = cache._engine.search.hints.bytes, psutil.Process().memory_info().rss
            cells = [
                *(f"{n:,.0f}" for n in (minute, *np.percentile(times, [50, 99]), entries)),
                *(f"{size / 2**20:.1f}" for size in (*sizes, database.sql(ON_DISK)[0][0])),
            ]
            click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
