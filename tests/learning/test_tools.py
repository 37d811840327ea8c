"""Learning through `replay`, the report and an integration."""

import json

import openai
import pytest
from click.testing import CliRunner

from askonce.admin.connection import Selection, reading
from askonce.admin.report import render_report
from askonce.cli import main
from askonce.evaluation import read_log, replay
from askonce.integrations.openai import wrap
from tests.integrations.provider import serving
from tests.learning.world import LEARNING, hit_rate, questions, topic_of
from tests.support import ACME


def test_replay_sets_learning_beside_cosine_and_leaves_nothing(url, sql, tmp_path):
    log, plot = tmp_path / "log.csv", tmp_path / "plot.html"
    log.write_text("question,answer\n" + "".join(f"{q},{topic_of(q)}\n" for q in questions(120)))
    options = "--wrong-hit-budget 0.05 --no-check --embedder tests.learning.world:EMBEDDER --json"
    arguments = ["replay", str(log), *options.split(), "--plot", str(plot), "--url", url]
    outcome = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert outcome["hit_rate"] > 0.3 > outcome["baselines"]["Cosine at 0.95"]["hit_rate"]
    assert (outcome["wrong_hits"], outcome["periods"][0]["hits"]) == (0, 0)
    assert outcome["comparisons"] > 0
    assert plot.read_text().count("<figure>") == 2
    assert sql("SELECT * FROM askonce.examples") == []

    log.write_text("question\nWhere is it?\n")
    with pytest.raises(ValueError, match="needs its answer"):
        replay(read_log(log), url=url, wrong_hit_budget=0.02)


@pytest.mark.parametrize("api", ["sync"])
def test_the_report_shows_what_learning_adds(generous, url):
    hit_rate(cache := generous())
    cache.flush()
    with reading(url) as connection:
        page = render_report(connection, Selection(), 7)
    assert "repeats alone" in page
    assert "acme / en / v1" in page.partition("What has been learned")[2]


@pytest.mark.parametrize("api", ["sync"])
def test_a_wrapped_client_teaches_and_is_served(open_cache, no_audits):
    first, second = questions(2, ["apples"], seed=4)
    with serving() as provider, openai.OpenAI() as plain:
        provider.say = lambda body: f"all about {topic_of(body['messages'][0]['content'])}"
        cache = open_cache(**LEARNING)
        client = wrap(plain, cache, ACME)
        for text in [*questions(70), first, second]:
            reply = client.chat.completions.create(
                model="small", messages=[{"role": "user", "content": text}]
            )
            cache.flush()
    assert reply.choices[0].message.content == "all about apples"
    assert len(provider.requests) < 70
