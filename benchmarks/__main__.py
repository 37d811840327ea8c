"""Times askonce beside its peers. See docs/benchmarks.md."""

import asyncio
import itertools
from functools import cache, partial
from pathlib import Path

import click

from benchmarks import lookups, streams, traffic
from benchmarks.questions import Questions
from benchmarks.servers import empty_servers

RUNS = {
    **{
        f"lookup-{dimensions}-{entries}": partial(
            lookups.one_scope, entries=entries, dimensions=dimensions
        )
        for dimensions in (384, 1536)
        for entries in (1_000, 10_000, 100_000)
    },
    **{
        f"redisvl-{entries}": partial(
            lookups.one_scope, entries=entries, dimensions=384, slow_peers=False
        )
        for entries in (1_000, 10_000, 100_000)
    },
    "hnsw": lookups.against_hnsw,
    "tenants": lookups.many_tenants,
    "text": traffic.by_text,
    "processes": traffic.four_processes,
    "tasks": traffic.many_tasks,
    "store": traffic.one_store,
    "purge": lookups.large_purge,
    "million": lookups.a_million,
    "imports": traffic.imports,
    "memory": traffic.worker_memory,
}
STREAM_RUNS = {"stream": streams.by_text, "stream-tasks": streams.many_tasks}
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("questions", type=FILE)
@click.option("--stream", "stream_files", multiple=True, type=FILE, help="Questions with answers.")
@click.option("--redis-port", default=16379, help="An empty Redis with search, on loopback.")
@click.option("--only", multiple=True, type=click.Choice([*RUNS, *STREAM_RUNS]))
@click.option("--seed", default=0, help="Picks which questions are stored and which are asked.")
@click.option("--plot", type=click.Path(path_type=Path), help="Where to draw the lookup times.")
def main(questions, stream_files, redis_port, only, seed, plot):
    """Print a Markdown table. QUESTIONS is a file of 110,000 or more, in a `question` column."""
    pool, figures = cache(lambda: Questions.read(questions, seed)), []
    click.echo("| Work | Who | Result | p99 | Recall | askonce is |\n|---|---|--:|--:|--:|--:|")
    for name in only or [*STREAM_RUNS, *(name for name in RUNS if not name.startswith("redisvl"))]:
        for given in stream_files if name in STREAM_RUNS else [pool()]:
            with empty_servers(redis_port) as servers:
                new = asyncio.run((RUNS | STREAM_RUNS)[name](servers, given))
            for _, group in itertools.groupby(new, lambda figure: figure.work):
                ours, *peers = group
                for figure in [ours, *peers]:
                    click.echo(row(figure, ours))
            figures += new
    if plot:
        draw(figures, plot)


def row(figure, ours):
    speed = ours.value / figure.value if "/s" in figure.unit else figure.value / ours.value
    cells = [
        figure.work if figure is ours else "",
        figure.contender,
        f"{figure.value:,.{int(figure.value < 20)}f} {figure.unit}",
        f"{figure.p99:,.0f}" if figure.p99 else "",
        f"{figure.recall:.2%}" if figure.recall is not None else "",
        ""
        if figure is ours
        else f"{speed:.1f}x faster"
        if speed >= 1
        else f"**{1 / speed:.1f}x slower**",
    ]
    return f"| {' | '.join(cells)} |"


def draw(figures, file):
    import matplotlib.pyplot as plt

    sizes = [1_000, 10_000, 100_000]
    works = [f"lookup, {size:,} entries, 384 dimensions" for size in sizes]
    plt.rcParams["svg.fonttype"] = "none"
    plot, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    for name in dict.fromkeys(f.contender for f in figures if f.work in works):
        times = [f.value / 1e3 for f in figures if f.work in works and f.contender == name]
        axes.loglog(sizes, times, marker="o", label=name, linewidth=3 if name == "askonce" else 1.5)
    axes.set(xlabel="entries in the scope", ylabel="median lookup, ms (lower is better)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    plot.savefig(file, metadata={"Date": None})


if __name__ == "__main__":
    main()
