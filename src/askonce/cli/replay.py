"""`askonce replay`, which prints what `evaluation/replay.py` measures."""

import signal
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

import click

from askonce.cli import options, terminal

if TYPE_CHECKING:
    from askonce.evaluation import Replay


@click.command("replay")
@click.argument("file")
@options.threshold
@click.option("--cutoff", type=float, help="With --threshold: the score a lone candidate needs.")
@options.matching
@options.language
@click.option("--free-text", is_flag=True, help="Let answers agree in other words, as an LLM's do.")
@options.url
@options.as_json
def command(file: str, language: str | None, free_text: bool, as_json: bool, **given: Any) -> None:
    """Measure the cache on a log of questions.

    FILE is a table with the column question, and any of answer, tenant, language and
    prompt_version. Or it is JSON Lines of OpenAI-style chat requests. A hit is wrong when it serves
    another answer than its row's. The run uses a scratch namespace, and removes it.
    """
    from askonce.evaluation import read_log, replay
    from askonce.matching import nearly_exact
    from askonce.matching.answers import answers_agree

    log = read_log(file, language or "en")
    # Treat SIGTERM like Ctrl-C, so that the scratch namespace is removed then too.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    given["comparator"] = answers_agree if free_text else nearly_exact
    with terminal.progress("Replaying") as progress:
        outcome = replay(log, progress=progress, **options.matching_keywords(**given))
    if as_json:
        terminal.print_json(asdict(outcome))
    else:
        _print(outcome)


def _print(outcome: "Replay") -> None:
    scopes = "1 scope" if outcome.scopes == 1 else f"{outcome.scopes:,} scopes"
    wrong = "unknown: no hit had an answer to compare"
    if outcome.wrong_rate is not None:
        wrong = f"{outcome.wrong_rate:.1%} ({outcome.wrong_hits:,} of {outcome.judged_hits:,})"
    click.echo(f"Questions   {outcome.questions:,} in {scopes}")
    click.echo(f"Hit rate    {outcome.hit_rate:.1%} ({outcome.hits:,})")
    click.echo(f"Wrong hits  {wrong}")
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
