"""Times the cache API beside the Python calls behind it, and the console's pages.

The server has one worker and the default models. All entries are in one scope of one tenant, which
is the hardest case for the console.
"""

import itertools
import json
import statistics
import time
from http.client import HTTPConnection
from urllib.parse import urlencode

import click
import numpy as np
from wordfreq import top_n_list

from askonce import Answer, SemanticCache
from askonce.admin.keys import Permission
from askonce.db.connection import connect
from askonce.runtime.steps import run
from askonce.semantic.insert import Draft, write
from askonce.vectors import unit_vector
from benchmarks.operations import scratch_database
from tests.server.running import as_command

SCOPE = ("acme", "en", "default")
QUESTION, REWORDED = "Can I return sale items?", "Is it possible to return items from the sale?"
ANSWER = {"answer": "Yes, within 14 days.", "sources": ["returns"], "personal": False}
WORDS = np.array([word for word in top_n_list("en", 20_000) if word.isalpha()])

# Every second entry was served for a rewording, and every tenth was a near miss.
HISTORY = """
    INSERT INTO askonce.paraphrases
        (tenant, scope_key, entry_id, verdict_key, pair_key, question, similarity)
    SELECT tenant, scope_key, id, gen_random_uuid(), gen_random_uuid(), 'please ' || question, 0.9
    FROM askonce.entries WHERE id % 2 = 0;
    UPDATE askonce.entries SET nearest_id = id - 1, nearest_similarity = 0.9, hits = id % 97
    WHERE id % 10 = 0;
    INSERT INTO askonce.counters
    SELECT 'acme', 'default', date_trunc('hour', now()) - hours * interval '1 hour', 'semantic',
        'en', 'old', outcome, reason, 10, 1000, 5
    FROM generate_series(1, 2160) AS hours,
        (VALUES ('hit', 'exact'), ('hit', 'similar'), ('miss', 'no_match')) AS x (outcome, reason)
"""


def fill(url, entries):
    """Random words with random vectors, since embedding this many would take minutes."""
    rng = np.random.default_rng(0)

    def draft(number):
        question, answer = (" ".join(WORDS[rng.integers(len(WORDS), size=n)]) for n in (10, 80))
        answer = Answer(answer, sources=[f"page-{number // 100}"], personal=False)
        return Draft(question, answer, unit_vector(rng.normal(size=384)))

    with SemanticCache(url=url, timeout_s=60) as cache:
        cache.load_models()
        partition = cache._engine.partition(SCOPE, None, vectors_given=False)
        run(write(cache._engine, partition, [draft(n) for n in range(entries)], None))
    with connect(url) as connection:
        connection.execute(HISTORY)
        connection.execute("VACUUM ANALYZE")


def timed(call, arguments):
    """The median in milliseconds, and what each call returned."""
    times, results = [], []
    for argument in arguments:
        began = time.perf_counter()
        results.append(call(argument))
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), results


def measure(url, calls):
    with as_command(url, environment={}) as server, SemanticCache(url=url) as cache:
        key = server.key("acme", list(Permission))
        connection = HTTPConnection(server.url.removeprefix("http://"))

        def send(path, body=None, kind="application/json"):
            headers = {"x-api-key": key, "content-type": kind}
            connection.request("POST" if body else "GET", path, body and body.encode(), headers)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.read()

        def get(question):
            return json.loads(send("/v1/cache/get", json.dumps({"question": question})))

        def put(miss):
            return json.loads(send("/v1/cache/put", json.dumps({"token": miss["token"], **ANSWER})))

        answer = Answer(ANSWER["answer"], sources=["returns"], personal=False)
        in_python = (lambda text: cache.get(SCOPE, text)), (lambda miss: cache.put(miss, answer))
        new = (f"What is {a} {b}?" for a, b in itertools.pairwise(WORDS[5_000::3]))
        put(get(QUESTION))
        for who, (read, store) in {"HTTP": (get, put), "Python": in_python}.items():
            timed(read, itertools.islice(new, 30))  # a scope has to be busy to get its hint
            time.sleep(2)
            yield f"get, a repeat, in {who}", timed(read, [QUESTION] * calls)[0]
            median, misses = timed(read, itertools.islice(new, calls))
            yield f"get, a miss, in {who}", median
            is_hit = (lambda found: found["hit"]) if read is get else (lambda found: found.hit)
            yield f"put, in {who}", timed(store, itertools.filterfalse(is_hit, misses))[0]

        hit = get(REWORDED)
        pages = {
            "stats": "/v1/cache/stats",
            "overview": "/console",
            "newest answers": "/console/search",
            "search, rare words": "/console/search?q=possible+sale+items",
            "search, a common word": "/console/search?q=what",
            "answers from a source": "/console/search?source=page-0",
            "a served answer": f"/console/hits/{hit['hit_id']}",
            "the form to try a question": "/console/try",
            "API page": "/docs",
        }
        for name, path in pages.items():
            yield name, timed(send, [path] * 5)[0]
        form = urlencode({"question": REWORDED, "beside": hit["entry_id"]})
        kind = "application/x-www-form-urlencoded"
        yield "try a question", timed(lambda path: send(path, form, kind), ["/console/try"] * 5)[0]


@click.command()
@click.option("--url", required=True, help="A Postgres on which to make a scratch database.")
@click.option("--entries", multiple=True, default=[1_000, 100_000], show_default=True)
@click.option("--calls", default=300, show_default=True, help="Of each kind, to the cache API.")
def main(url, entries, calls):
    """Print a Markdown table of medians."""
    columns = []
    for size in entries:
        with scratch_database(url) as scratch:
            fill(scratch, size)
            columns.append(dict(measure(scratch, calls)))
    click.echo(f"| Work | {' | '.join(f'{size:,} entries' for size in entries)} |")
    click.echo("|---|" + "--:|" * len(entries))
    for work in columns[0]:
        click.echo(f"| {work} | {' | '.join(f'{each[work]:,.2f} ms' for each in columns)} |")


if __name__ == "__main__":
    main()
