"""`askonce import`, which calls `admin/restore.py` for an export and `admin/faqs.py` for FAQs."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from askonce import Scope, make_scope
from askonce.cli import options, terminal
from askonce.cli.export import RESTRICTIONS
from askonce.validation import imported_if_named

_SKIPPED = {
    "already_cached": "the question has an answer already",
    "expired": "expired",
    "personal": "personal",
    "echoes_asker": "the answer repeats a name or detail from the question",
    "random": "the answer is random or secret",
    "time_sensitive": "the answer depends on the present moment",
    "refreshed_since_miss": "refreshed during the import",
    "purged": "purged since, or maybe so. --ignore-purges imports them anyway",
    "purged_since_miss": "purged during the import",
    "purge_in_progress": "a purge was under way",
    "repeated": "a later row has the same question",
    "source_outdated": "a source has changed or is gone",
}


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--ignore-purges", is_flag=True, help="Restore what was purged since the export.")
@options.scope("Load FAQs into this scope.")
@options.context
@options.embedder
@options.ttl
@options.url
@click.option("--namespace", help="Default: an export's own, and 'default' for FAQs.")
@options.as_json
def command(
    file: Path,
    ignore_purges: bool,
    scope: Scope | None,
    url: str | None,
    namespace: str | None,
    as_json: bool,
    **for_faqs: Any,
) -> None:
    """Restore an export, or with --scope, warm the cache from FAQs.

    FAQs are a table with the columns question and answer, and optionally sources
    and personal. A file with a bad row writes nothing.
    """
    from askonce.admin.faqs import import_faqs
    from askonce.admin.restore import restore_export

    came_from = click.get_current_context().get_parameter_source
    if not scope and any(came_from(name) != ParameterSource.DEFAULT for name in for_faqs):
        raise click.UsageError("--context, --embedder and --ttl are for FAQs, which need --scope.")
    with terminal.progress("Importing") as progress:
        if scope:
            for_faqs["embedder"] = imported_if_named("embedder", for_faqs["embedder"])
            for_faqs["namespace"] = "default" if namespace is None else namespace
            counts = import_faqs(url, file, make_scope(*scope), progress=progress, **for_faqs)
        else:
            counts = restore_export(
                url, file, namespace=namespace, ignore_purges=ignore_purges, progress=progress
            )
    imported = counts.pop("imported", 0)
    restrictions = {name: counts.pop(name) for name in RESTRICTIONS if name in counts}
    if as_json:
        terminal.print_json({"imported": imported, **restrictions, "skipped": counts})
    else:
        click.echo(f"Imported {terminal.entries(imported)}.")
        for name, count in restrictions.items():
            click.echo(f"{RESTRICTIONS[name]}: {count:,}.")
        for reason, count in counts.most_common():
            click.echo(f"Skipped {count:,}: {_SKIPPED.get(reason, reason)}.")
