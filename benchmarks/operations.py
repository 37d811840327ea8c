"""Times the operators' work at a usual size and at ten times that. See docs/benchmarks.md."""

import math
import secrets
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
from psycopg.conninfo import make_conninfo
from sqlalchemy import text

from askonce import Answer, SemanticCache, upgrade
from askonce.admin.connection import Selection, reading
from askonce.admin.entries import find_entries
from askonce.admin.export import export_entries
from askonce.admin.removal import sweep_now
from askonce.admin.report import render_report
from askonce.admin.restore import restore_export
from askonce.admin.stats import read_statistics
from askonce.db.connection import connect

DIMENSIONS = 384
TENANTS = 10
ENTRIES_PER_SOURCE = 10

VIEWS = "SELECT viewname FROM pg_views WHERE schemaname = 'askonce' ORDER BY viewname"
EXPIRE_A_TENANT = "UPDATE askonce.entries SET expires_at = now() WHERE tenant = 'tenant-3'"
UNCITED_SOURCES = """
    INSERT INTO askonce.sources SELECT 'tenant-5', 'default', 'gone-' || generate_series(1, %s::int)
"""
# As many counter rows as entries, over 90 days, and a purge for every ten entries.
HISTORY = """
    INSERT INTO askonce.counters
    SELECT 'tenant-' || n % 10, 'default',
        date_trunc('hour', now()) - n / 10 % 2160 * interval '1 hour',
        'semantic', 'en', 'old-' || n, (ARRAY['hit', 'miss', 'sample'])[1 + n % 3],
        (ARRAY['exact', 'no_match', 'agreed'])[1 + n % 3], 10, 1000, 5
    FROM generate_series(1, {entries}) AS n;
    INSERT INTO askonce.purges (purged_at, namespace, kind, target, entries)
    SELECT now() - interval '1 day', 'default', 'source', 'old-' || n, 1
    FROM generate_series(1, {entries} / 10) AS n;
    UPDATE askonce.entries SET nearest_id = id - 1, nearest_similarity = 0.9 WHERE id % 10 = 0
"""


@contextmanager
def scratch_database(url):
    name = f"askonce_benchmark_{secrets.token_hex(4)}"
    with connect(url) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            upgrade(scratch := make_conninfo(url, dbname=name))
            yield scratch
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def open_cache(url):
    return SemanticCache(url=url, check=False, timeout_s=60, max_size_mb=math.inf)


def source_hashes(entries):
    pages = range(entries // TENANTS // ENTRIES_PER_SOURCE)
    return {"handbook": "1"} | {f"page-{n}": "1" for n in pages}


def fill(timed, url, entries):
    """Each entry cites its tenant's handbook and one page."""
    each, random = entries // TENANTS, np.random.default_rng(0)
    answers = {
        f"What about question number {n}?": Answer(
            "An answer of a usual length. " * 15,
            sources=["handbook", f"page-{n // ENTRIES_PER_SOURCE}"],
            personal=False,
        )
        for n in range(each)
    }
    with open_cache(url) as cache, connect(url) as connection:
        for tenant in (f"tenant-{n}" for n in range(TENANTS)):
            cache.sync_sources(source_hashes(entries), tenant=tenant)
            vectors = random.normal(size=(each, DIMENSIONS))
            assert timed("warm", cache.warm, (tenant, "en", "v1"), answers, vectors=vectors) == each
        connection.execute(HISTORY.format(entries=entries))
        connection.execute("VACUUM ANALYZE")


class Stopwatch(dict):
    """The seconds that each piece of work took, in all."""

    def __call__(self, work, call, *arguments, **options):
        started = time.perf_counter()
        outcome = call(*arguments, **options)
        self[work] = self.get(work, 0) + time.perf_counter() - started
        return outcome


def read(timed, url, file):
    with reading(url) as connection, file.open("w", encoding="utf-8") as output:
        for (view,) in connection.execute(text(VIEWS)).fetchall():
            whole = f"SELECT sum(pg_column_size(line)) FROM askonce.{view} AS line"
            timed(f"read all of `{view}`", connection.scalar, text(whole))
        timed("stats, 90 days", read_statistics, connection, Selection(), 90)
        timed("report, 90 days", render_report, connection, Selection(), 90)
        timed("entries search", find_entries, connection, Selection(), words=["number 7?"])
        timed("export", export_entries, connection, Selection(), output)


def remove(timed, url, entries):
    hashes, tenth, one = source_hashes(entries), entries // TENANTS, {"tenant": "tenant-0"}
    assert timed("sweep, nothing expired", sweep_now, url, "default", None) == 0
    with open_cache(url) as cache:
        sync, purge = cache.sync_sources, cache.invalidate_source
        assert timed("sync a tenant, no change", sync, hashes, **one) == 0
        assert timed("sync a tenant, one change", sync, hashes | {"page-0": "2"}, **one) == 10
        edited = dict.fromkeys(hashes, "2")
        assert timed("sync a tenant, all changed", sync, edited, tenant="tenant-4") == tenth
        assert timed("purge a source of 10", purge, "page-1", **one) == 10
        assert timed("purge a source of a tenth", purge, "handbook", tenant="tenant-1") == tenth
        assert timed("erase a tenant of a tenth", cache.erase_tenant, "tenant-2") == tenth
    with connect(url) as connection:
        connection.execute(EXPIRE_A_TENANT)
        assert timed("sweep a tenth", sweep_now, url, "default", None) == tenth
        connection.execute(UNCITED_SOURCES, [tenth])
        timed("sweep uncited sources, a tenth as many", sweep_now, url, "default", None)
        [(size_mb,)] = connection.execute("SELECT sum(bytes)::float8 / 2 ^ 20 FROM askonce.sizes")
        assert timed("sweep down to half the size", sweep_now, url, "default", size_mb / 2)


def restore(timed, url, file, entries):
    assert timed("import", restore_export, url, file) == {"imported": entries}


@click.command()
@click.option("--url", required=True, help="A Postgres on which to make a scratch database.")
@click.option("--entries", "sizes", multiple=True, default=[10_000, 100_000], show_default=True)
def main(url, sizes):
    """Print a Markdown table of milliseconds, with a column for each size."""
    columns = []
    for entries in sizes:
        columns.append(timed := Stopwatch())
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "export.jsonl"
            with scratch_database(url) as scratch:
                fill(timed, scratch, entries)
                read(timed, scratch, file)
                remove(timed, scratch, entries)
            with scratch_database(url) as scratch:
                restore(timed, scratch, file, entries)
    click.echo("| Work |" + "".join(f" {entries:,} entries |" for entries in sizes))
    click.echo("|---|" + "--:|" * len(sizes))
    for work in columns[0]:
        click.echo(f"| {work} |" + "".join(f" {1000 * each[work]:,.0f} ms |" for each in columns))


if __name__ == "__main__":
    main()
