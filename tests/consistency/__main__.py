"""python -m tests.consistency --operations 1000000"""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from askonce import upgrade
from askonce.db.local import LocalServer
from tests.consistency.over_http import check_over_http
from tests.consistency.run import check
from tests.consistency.workload import EVERYTHING, LEARNING


@click.command()
@click.option("--operations", default=100_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--fault-every", default=20_000, show_default=True, help="Operations between kills.")
@click.option("--url", help="An empty scratch database, in place of a Postgres that can be killed.")
@click.option("--learning", is_flag=True, help="Give the cache a wrong-hit budget.")
@click.option("--http", is_flag=True, help="Go through two servers, and kill only those.")
def main(operations, seed, fault_every, url, learning, http):
    """Check a random history for stale, cross-scope, expired and personal answers."""
    faults, server, started = (operations - 1) // fault_every, None, time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if url is None:
            # What a killed server wrote is still in the system's cache, so it needs no fsync.
            server = LocalServer(folder, settings={"fsync": "off"})
            stack.callback(server.stop, immediate=True)
            server.start()
            url = server.url
        upgrade(url)
        workload = LEARNING if learning else EVERYTHING
        check_history = check_over_http if http else partial(check, server=server)
        verdict = check_history(
            url, folder, workload, operations=operations, seed=seed, faults=faults
        )
    for kind, count in sorted(verdict.counts.items()):
        click.echo(f"{count:>10,}  {kind}")
    for rule, events in verdict.violations.items():
        click.echo(f"{len(events):>10,}  VIOLATIONS: {rule}, such as {events[0]}")
    violations = sum(map(len, verdict.violations.values()))
    click.echo(
        f"{operations:,} operations and {faults} faults in {time.monotonic() - started:.0f} s: "
        f"{violations} violations"
    )
    raise SystemExit(bool(violations))


if __name__ == "__main__":
    main()
