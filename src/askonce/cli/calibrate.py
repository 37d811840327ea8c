"""`askonce calibrate`, which runs `evaluation/calibration.py` and can apply what it chooses."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from askonce.cli import options, terminal
from askonce.cli.opening import open_cache, output_file
from askonce.scope import Scope, make_scope

if TYPE_CHECKING:
    from askonce.evaluation import Calibration


@click.command("calibrate")
@click.argument("files", metavar="[PAIRS]...", nargs=-1)
@click.option(
    "--max-wrong",
    default=0.02,
    show_default=True,
    help="The share of the pairs of different questions that may be served.",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    default="calibration.html",
    show_default=True,
    help="Where to write the HTML report.",
)
@click.option("--threshold", type=float, help="The lowest threshold to consider.")
@options.matching
@options.language
@click.option("--feedback", is_flag=True, help="Add the database's reported and sampled pairs.")
@click.option("--apply", is_flag=True, help="Make every instance follow the chosen setting.")
@click.option("--reset", is_flag=True, help="Only take an applied setting back.")
@click.option("--tenant", help="The tenant whose feedback is read, or whose setting is changed.")
@options.scope("Like --tenant, for one scope.")
@options.url_and_namespace
@options.as_json
def command(
    files: tuple[str, ...],
    max_wrong: float,
    report: Path,
    threshold: float | None,
    language: str | None,
    feedback: bool,
    apply: bool,
    reset: bool,
    tenant: str | None,
    scope: Scope | None,
    url: str | None,
    namespace: str,
    as_json: bool,
    **given: Any,
) -> None:
    """Choose a threshold and cutoff from labelled pairs.

    PAIRS is a table with the columns question_a, question_b and same. The setting
    serves most paraphrases within the budget, with 95% confidence. Exits with 1 if none can.
    """
    if tenant is not None and scope:
        raise click.UsageError("Give --tenant or --scope, not both.")
    where = make_scope(*scope) if scope else tenant
    if (apply or reset) and not where:
        raise click.UsageError("--apply and --reset need --tenant or --scope.")
    if reset == bool(files or feedback) or (reset and apply):
        raise click.UsageError("Give PAIRS or --feedback to calibrate, or --reset alone.")
    if report.exists() and any(Path(file).resolve() == report.resolve() for file in files):
        raise click.UsageError("--report would overwrite the pairs.")

    from askonce.evaluation import calibrate, html_report, read_pairs

    matching = options.matching_keywords(**given)
    # This cache only reads feedback and applies settings, so any threshold will do.
    opened = partial(open_cache, url, namespace, threshold=1, **matching)
    if reset and where:
        with opened() as cache:
            cache.apply_setting(where, None)
        click.echo(f"No setting is applied to {where!r} for this embedder and check.", err=as_json)
        return

    language = language or (scope[1] if scope else "en")
    pairs = [pair for file in files for pair in read_pairs(file, language)]
    if feedback:
        with opened() as cache:
            pairs += cache.labelled_pairs(where)
    with output_file(report) as page, terminal.progress("Scoring") as progress:
        calibration = calibrate(
            pairs, max_wrong, threshold=threshold, progress=progress, **matching
        )
        page.write(html_report(calibration))
    (_print_json if as_json else _print)(calibration, report)
    if not calibration.chosen:
        raise click.exceptions.Exit(1)
    if apply and where:
        with opened() as cache:
            cache.apply_setting(where, calibration.setting)
        click.echo(f"Applied to {where!r}. --reset takes it back.", err=as_json)


def _print(calibration: "Calibration", report: Path) -> None:
    from askonce.evaluation.report import compared

    same, different = calibration.same, calibration.different
    click.echo(f"{same:,} paraphrases and {different:,} pairs of different questions")
    rows = [
        (label, *row.setting, f"{row.right:.1%}", f"{row.wrong:.1%}", f"{row.wrong_at_most:.1%}")
        for label, row in compared(calibration).items()
    ]
    if rows:
        terminal.print_table(["", "Threshold", "Cutoff", "Right", "Wrong", "At most (95%)"], rows)
    if calibration.problem:
        click.echo(calibration.problem)
    click.echo(f"The report is in {terminal.printable(str(report))}")


def _print_json(calibration: "Calibration", report: Path) -> None:
    fields = "max_wrong", "matcher", "same", "different", "problem", "different_needed"
    summary = {name: getattr(calibration, name) for name in fields}
    for name in ("chosen", "cosine_alone", "default"):
        rates = getattr(calibration, name)
        summary[name] = rates and asdict(rates) | {"setting": rates.setting._asdict()}
    terminal.print_json(summary | {"report": report})
