"""`askonce replay`, which prints what `evaluation/replay.py` measures."""

import signal
from contextlib import nullcontext
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

import click

from askonce.cli import options, terminal
from askonce.cli.opening import output_file

if TYPE_CHECKING:
    from askonce.evaluation import Replay

_PLOT = "askonce-replay.html"
_COSINE = 0.95


@click.command("replay")
@click.argument("file")
@options.threshold
@click.option("--cutoff", type=float, help="With --threshold: the score a lone candidate needs.")
@options.matching
@options.language
@click.option("--free-text", is_flag=True, help="Let answers agree in other words, as an LLM's do.")
@click.option("--wrong-hit-budget", type=float, help="Learn, within this share of wrong hits.")
@click.option(
    "--compare/--no-compare",
    default=None,
    help="Also run the default and cosine alone, and plot all three. "
    "Default: with a budget, unless --json is given.",
)
@click.option("--plot", metavar="FILE", help=f"Where the plot goes. Default: {_PLOT}.")
@options.url
@options.as_json
def command(
    file: str,
    language: str | None,
    free_text: bool,
    compare: bool | None,
    plot: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure the cache on a log of questions.

    FILE is a table with the column question, and any of answer, tenant, language and
    prompt_version. Or it is JSON Lines of OpenAI-style chat requests. A hit is wrong when it serves
    another answer than its row's. The run uses a scratch namespace, and removes it.

    With --wrong-hit-budget, the file's answers stand in for the model's and for the comparator.
    """
    from askonce.evaluation import read_log, replay, replay_report
    from askonce.matching import nearly_exact
    from askonce.matching.answers import answers_agree

    log = read_log(file, language or "en")
    # Treat SIGTERM like Ctrl-C, so that the scratch namespace is removed then too.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    given["comparator"] = answers_agree if free_text else nearly_exact
    budget, keywords = given["wrong_hit_budget"], options.matching_keywords(**given)
    if compare is None:
        compare = budget is not None and (plot is not None or not as_json)
    runs = {"This cache" if budget is None else "Learning": keywords}
    if compare:
        runs |= _baselines(keywords)
    outcomes = {}
    with output_file(plot or _PLOT) if compare or plot else nullcontext() as page:
        for label, each in runs.items():
            with terminal.progress(f"Replaying: {label}") as progress:
                outcomes[label] = replay(log, progress=progress, **each)
        if page:
            page.write(replay_report(outcomes, budget))
    (_, outcome), *baselines = outcomes.items()
    if as_json:
        others = {"baselines": {label: asdict(each) for label, each in baselines}}
        terminal.print_json(asdict(outcome) | (others if baselines else {}))
    else:
        _print(outcome)
        if baselines:
            _print_side_by_side(outcomes)
    if page:
        click.echo(f"Wrote {click.format_filename(plot or _PLOT)}", err=True)


def _baselines(keywords: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The same cache without learning, and one that goes by the cosine alone."""
    from askonce.embedding import BundledEmbedder, as_embedder

    fixed = keywords | {"wrong_hit_budget": None}
    cosine = {
        f"Cosine at {_COSINE}": fixed | {"threshold": _COSINE, "cutoff": None, "check": False}
    }
    # The user's own embedder has no default threshold.
    is_bundled = isinstance(as_embedder(keywords["embedder"]), BundledEmbedder)
    can_run = is_bundled or keywords["threshold"] is not None
    return {"Default": fixed, **cosine} if can_run and fixed != keywords else cosine


def _print_side_by_side(outcomes: dict[str, "Replay"]) -> None:
    terminal.print_table(
        ["Cache", "Hit rate", "Wrong hits"],
        [
            (
                label,
                f"{run.hit_rate:.1%}",
                "-" if run.wrong_rate is None else f"{run.wrong_rate:.1%}",
            )
            for label, run in outcomes.items()
        ],
    )


def _print(outcome: "Replay") -> None:
    scopes = "1 scope" if outcome.scopes == 1 else f"{outcome.scopes:,} scopes"
    wrong = "unknown: no hit had an answer to compare"
    if outcome.wrong_rate is not None:
        wrong = f"{outcome.wrong_rate:.1%} ({outcome.wrong_hits:,} of {outcome.judged_hits:,})"
    click.echo(f"Questions   {outcome.questions:,} in {scopes}")
    click.echo(f"Hit rate    {outcome.hit_rate:.1%} ({outcome.hits:,})")
    click.echo(f"Wrong hits  {wrong}")
    if outcome.comparisons:
        click.echo(f"Comparisons {outcome.comparisons / outcome.questions:.2f} a question")
    terminal.print_table(
        ["Reason", "Questions", "Share"],
        [(why, f"{n:,}", f"{n / outcome.questions:.1%}") for why, n in outcome.reasons.items()],
    )
    terminal.print_table(
        ["Latency (ms)", "Median", "p95", "p99"],
        [
            (label, *(f"{ms:.2f}" for ms in astuple(latency)))
            for label, latency in (("Hit", outcome.hit_ms), ("Miss", outcome.miss_ms))
            if latency
        ],
    )
    if outcome.examples:
        terminal.print_table(
            ["Wrong hit", "Was served the answer to"],
            [(hit.question[:200], hit.matched_question[:200]) for hit in outcome.examples],
        )
