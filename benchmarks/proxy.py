"""Times `askonce serve` beside LiteLLM's proxy, in one run and against one mock provider.

It needs wrk, an empty Redis with search, and LiteLLM in an environment of its own:
`pip install 'litellm[proxy]' redisvl`. Both proxies check a key, and run on their default settings.
"""

import json
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import click
import httpx

from askonce.evaluation import read_pairs
from benchmarks.proxy_servers import contenders
from benchmarks.servers import empty_servers

PATH = "/v1/chat/completions"
SYSTEM = {"role": "system", "content": "You answer for a shoe shop, briefly and politely. " * 12}
QUESTION = {"role": "user", "content": "How do I return a pair of shoes?"}
REPEAT = {"model": "small", "messages": [SYSTEM, QUESTION]}
SEMANTIC = "LiteLLM, redis-semantic"

_SCRIPT = """
wrk.method, wrk.body = "POST", [==[%s]==]
function done(summary, latency)
    local failed = summary.errors.status + summary.errors.read + summary.errors.timeout
    print(latency:percentile(50) / 1e3, summary.requests / summary.duration * 1e6, failed)
end
"""


def wrk(contender, connections, seconds, skip=False):
    """Send the repeat over and over. Returns the median in ms, and the requests a second."""
    headers = {"Authorization": f"Bearer {contender.key}", "Content-Type": "application/json"}
    headers |= contender.skip_headers if skip else {}
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(_SCRIPT % json.dumps(REPEAT | (contender.skip_fields if skip else {})))
        script.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script.name]
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        report = subprocess.check_output([*command, contender.url + PATH], text=True)
    time.sleep(0.2)  # for the requests that were under way when wrk ended
    median_ms, per_second, failed = map(float, report.split()[-3:])
    assert not failed, report
    return median_ms, per_second


def repeats(found, completions, rounds, seconds):
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    figures = defaultdict(lambda: defaultdict(list))
    exact = {name: each for name, each in found.items() if name not in ("direct", SEMANTIC)}
    for contender in exact.values():
        wrk(contender, 1, seconds)  # This stores the answer, and warms the server up.
    for _ in range(rounds):
        direct_ms, _ = wrk(found["direct"], 1, 1)
        figures["A call straight to the mock, ms"]["direct"].append(direct_ms)
        for name, contender in exact.items():
            before = completions()
            figures["A repeat, ms"][name].append(wrk(contender, 1, seconds)[0])
            figures["Hits a second, 16 connections"][name].append(wrk(contender, 16, seconds)[1])
            assert completions() == before, f"a repeat missed in {name}"
            skipped_ms, per_second = wrk(contender, 1, seconds, skip=True)
            assert completions() - before > 0.9 * per_second * seconds, f"{name} did not skip"
            figures["Added to a call that skips the cache, ms"][name].append(skipped_ms - direct_ms)
    return figures


def paraphrases(found, completions, pairs):
    """Times the first hit of each paraphrase, which has to be embedded, and then its next."""
    figures = defaultdict(lambda: defaultdict(list))
    semantic = {name: found[name] for name in ("askonce", SEMANTIC) if name in found}
    with httpx.Client(timeout=60) as client:

        def hit_ms(contender, question):
            body = {"model": "small", "messages": [{"role": "user", "content": question}]}
            headers = {"Authorization": f"Bearer {contender.key}"}
            before, began = completions(), time.perf_counter()
            client.post(contender.url + PATH, json=body, headers=headers).raise_for_status()
            elapsed_ms = (time.perf_counter() - began) * 1e3
            time.sleep(0.03)  # LiteLLM stores and logs after it has replied.
            return elapsed_ms if completions() == before else None

        for pair in pairs:
            for name, contender in semantic.items():
                hit_ms(contender, pair.question_a)
                if first_ms := hit_ms(contender, pair.question_b):
                    figures["A new paraphrase, ms"][name].append(first_ms)
                    if again_ms := hit_ms(contender, pair.question_b):
                        figures["The same paraphrase again, ms"][name].append(again_ms)
    return figures


@click.command()
@click.argument("pairs", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--litellm", metavar="PATH", help="The litellm command. Default: time only askonce.")
@click.option("--redis-port", default=16379, help="An empty Redis with search, on loopback.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--seconds", default=2, show_default=True, help="How long each run of wrk lasts.")
@click.option("--paraphrases", "count", default=100, show_default=True)
def main(pairs, litellm, redis_port, rounds, seconds, count):
    """Print a Markdown table of medians. PAIRS is a file as for `askonce calibrate`."""
    same = [pair for pair in read_pairs(pairs) if pair.same][:count]
    with (
        empty_servers(redis_port) as servers,
        contenders(servers, litellm) as found,
        httpx.Client(base_url=found["direct"].url) as mock,
    ):

        def completions():
            return mock.get("/count").json()["completions"]

        figures = paraphrases(found, completions, same)
        figures |= repeats(found, completions, rounds, seconds)
    click.echo("| Work | Who | Median | Of | askonce is |\n|---|---|--:|--:|--:|")
    for work, by_name in figures.items():
        for name, values in by_name.items():
            verdict = ""
            if name.startswith("LiteLLM"):
                speed = median(values) / median(by_name["askonce"])
                speed = speed if work.endswith("ms") else 1 / speed
                verdict = f"{speed:.1f}x faster" if speed >= 1 else f"**{1 / speed:.1f}x slower**"
            click.echo(f"| {work} | {name} | {median(values):,.2f} | {len(values)} | {verdict} |")


if __name__ == "__main__":
    main()
