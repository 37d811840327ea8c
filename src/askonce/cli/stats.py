"""`askonce stats`, which prints what `admin/stats.py` reads."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from askonce.cli import options, terminal
from askonce.costs import in_dollars

if TYPE_CHECKING:
    from askonce.admin.connection import Record
    from askonce.admin.stats import Statistics, Totals, WrongHits


@click.command("stats")
@options.days
@options.tenant
@options.url_and_namespace
@options.as_json
def command(days: int, tenant: str | None, url: str | None, namespace: str, as_json: bool) -> None:
    """Show hits, misses, savings and size, over all instances."""
    from askonce.admin.connection import Selection, reading
    from askonce.admin.stats import read_statistics

    with reading(url) as connection:
        statistics = read_statistics(connection, Selection(namespace, tenant), days)
    where = f"namespace {namespace!r}" + (f", tenant {tenant!r}" if tenant else "")
    where += ", the last " + ("24 hours" if days == 1 else f"{days} days")
    if as_json:
        terminal.print_json(asdict(statistics))
    elif statistics.caches:
        click.secho(where[0].upper() + where[1:], bold=True)
        _print(statistics)
    else:
        click.echo(f"No lookups and no entries in {where}.")


def _print(statistics: "Statistics") -> None:
    _print_totals("Cache", statistics.caches)
    if len(statistics.busiest_tenants) > 1:
        _print_totals("Tenant", statistics.busiest_tenants)
    if any(row["model"] for row in statistics.models):
        _print_models(statistics.models)
    if statistics.outcomes:
        terminal.print_table(
            ["Cache", "Outcome", "Reason", "Calls"],
            [
                (row["cache"], row["outcome"], row["reason"], f"{row['calls']:,}")
                for row in statistics.outcomes
            ],
        )
    click.echo(f"Wrong hits: {_wrong_hits(statistics.wrong_hits)}")


def _print_totals(title: str, rows: list["Totals"]) -> None:
    from rich.filesize import decimal

    saved = [f"{unit}\nsaved" for unit in ("Dollars", "Tokens", "Seconds")]
    terminal.print_table(
        [title, "Lookups", "Hit\nrate", *saved, "Entries", "Size"],
        [
            (
                totals.name,
                f"{totals.hits + totals.misses:,}",
                None if totals.hit_rate is None else f"{totals.hit_rate:.1%}",
                in_dollars(totals.dollars_saved),
                f"{totals.tokens_saved:,}",
                f"{totals.seconds_saved:,.0f}",
                f"{totals.entries:,}",
                decimal(totals.bytes),
            )
            for totals in rows
        ],
    )


def _print_models(rows: list["Record"]) -> None:
    from askonce.admin.stats import DOLLARS

    terminal.print_table(
        ["Model", "Hits", "Gross", "Audits", "Judge", "Saved"],
        [
            (
                row["model"] or "(not recorded)",
                f"{row['hits']:,}",
                *(in_dollars(row[amount]) for amount in DOLLARS),
            )
            for row in rows
        ],
    )
    if any(row["model"] and row["dollars_saved"] is None for row in rows):
        click.echo("The dollars leave out models with no price. Set one with: askonce prices set")


def _wrong_hits(wrong: "WrongHits") -> str:
    if not wrong.samples:
        return "not measured. Open the cache with sample_rate=0.01 to sample them."
    interval = f"{wrong.low:.1%} to {wrong.high:.1%} with 95% confidence"
    return f"{wrong.estimate:.1%} of {wrong.samples:,} samples ({interval})"
