"""`askonce entries`, which prints what `admin/entries.py` finds."""

import json
from datetime import datetime
from typing import Any

import click

from askonce.cli import options, terminal


@click.group("entries")
def command() -> None:
    """List, search and show the semantic cache's live entries."""


_listing_options = options.combined(
    options.tenant,
    click.option("--language"),
    click.option("--prompt-version"),
    click.option("--source", metavar="ID", help="Only entries that cite this source."),
    click.option(
        "--order", type=click.Choice(["newest", "hits"]), default="newest", show_default=True
    ),
    click.option("--limit", type=click.IntRange(1, 100_000), default=20, show_default=True),
    options.url_and_namespace,
    options.as_json,
)


@command.command("list")
@_listing_options
def list_(**given: Any) -> None:
    """List entries."""
    _print_entries(**given)


@command.command()
@click.argument("text")
@_listing_options
def search(text: str, **given: Any) -> None:
    """List entries whose question, answer or served paraphrase holds TEXT, in any letter case.

    Exits with 1 if there are none. To search by meaning, use `askonce explain`.
    """
    if not _print_entries(words=[text], **given):
        raise click.exceptions.Exit(1)


def _print_entries(
    url: str | None, namespace: str, tenant: str | None, as_json: bool, **filters: Any
) -> int:
    from askonce.admin.connection import Selection, reading
    from askonce.admin.entries import find_entries

    with reading(url) as connection:
        entries = find_entries(connection, Selection(namespace, tenant), **filters)
    if as_json:
        terminal.print_json(entries)
    elif entries:
        terminal.print_table(
            ["Id", "Scope", "Question", "Answer", "Hits"],
            [
                (
                    entry["id"],
                    _scope(entry),
                    terminal.shortened(entry["question"]),
                    terminal.shortened(entry["answer"]),
                    f"{entry['hits']:,}",
                )
                for entry in entries
            ],
        )
        _print_paraphrases([row for entry in entries for row in entry.get("paraphrases", ())])
        if len(entries) == filters["limit"]:
            click.echo("There may be more. Raise --limit to see them.", err=True)
    else:
        click.echo(f"No such entries in the namespace {namespace!r}.")
    return len(entries)


@command.command()
@click.argument("id", type=int)
@options.tenant
@options.url_and_namespace
@options.as_json
def show(id: int, tenant: str | None, url: str | None, namespace: str, as_json: bool) -> None:
    """Show an entry with its paraphrases and samples. Exits with 1 if it is gone."""
    from askonce.admin.connection import Selection, reading
    from askonce.admin.entries import describe_entry

    with reading(url) as connection:
        entry = describe_entry(connection, Selection(namespace, tenant), id)
    if entry is None:
        raise click.ClickException(f"There is no live entry {id} in the namespace {namespace!r}.")
    if as_json:
        terminal.print_json(entry)
    else:
        _print_entry(entry)


def _print_entry(entry: dict[str, Any]) -> None:
    terminal.print_fields(
        {
            "Id": entry["id"],
            "Scope": _scope(entry),
            "Context": entry["context_hash"],
            "Question": entry["question"],
            "Answer": entry["answer"],
            "Sources": "\n".join(entry["sources"]) or "none",
            "Metadata": entry["metadata"] and json.dumps(entry["metadata"], ensure_ascii=False),
            "Embedder": f"{entry['embedder']}, {entry['dimensions']} dimensions",
            "Model": entry["cost"] and entry["cost"]["model"],
            "Cost": "{tokens:,} tokens, {seconds:.1f} s, {size:,} bytes".format_map(entry),
            "Hits": f"{entry['hits']:,}",
            "Stored": _time(entry["stored_at"]),
            "Used": _time(entry["used_at"]),
            "Expires": _time(entry["expires_at"]) or "not by the database's clock",
        }
    )
    _print_paraphrases(entry["paraphrases"])
    if samples := entry["samples"]:
        terminal.print_table(
            ["Sampled question", "Fresh answer", "Agreed"],
            [
                (row["question"], terminal.shortened(row["fresh_answer"], 200), row["agreed"])
                for row in samples
            ],
        )


def _print_paraphrases(paraphrases: list[dict[str, Any]]) -> None:
    if paraphrases:
        terminal.print_table(
            ["Hit id", "Paraphrase", "Cosine"],
            [(row["hit_id"], row["question"], f"{row['similarity']:.3f}") for row in paraphrases],
        )


def _scope(entry: dict[str, Any]) -> str:
    return "{tenant} {language} {prompt_version}".format_map(entry)


def _time(time: datetime | None) -> str | None:
    return None if time is None else f"{time:%Y-%m-%d %H:%M:%S} UTC"
