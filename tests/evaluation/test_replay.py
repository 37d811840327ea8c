import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from askonce import SemanticCache, UnavailableError
from askonce.cli import main
from askonce.embedding import CallableEmbedder
from askonce.evaluation import LoggedQuestion, read_log, replay
from askonce.matching import MatchCheck
from tests.support import ACME, WORDS, answer, bag_of_words, eventually

LOG = """question,answer,tenant
how do returns work for shoes,30 days,acme
how do returns work for shoes,30 days,acme
how do returns work for boots,14 days,acme
how do returns work for clogs,Thirty days.,acme
how do returns work for socks,,acme
how do returns work for shoes,60 days,globex
is ann@example.com a member,yes,acme
is ann@example.com a member,yes,acme
"""
EMBEDDER = WORDS["embedder"]
QUESTIONS = [LoggedQuestion(f"question {n}") for n in range(5)]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "log.csv"


@pytest.fixture
def leftovers(sql):
    """The tables that hold a row of a replay."""
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'askonce'")
    rows = "SELECT 1 FROM askonce.{} AS t WHERE t::text ~ 'replay' LIMIT 1"
    return lambda: [table for (table,) in tables if sql(rows.format(table))]


def test_it_counts_hits_and_wrong_hits_by_scope_and_leaves_nothing(url, log, leftovers):
    with SemanticCache(url=url, **WORDS) as cache:
        cache.warm(ACME, {"how do returns work for shoes": answer("live")})
        seen = replay(read_log(log), url=url, **WORDS)
        assert cache.get(ACME, "how do returns work for shoes").answer == "live"
    assert (seen.questions, seen.scopes, seen.hits, seen.hit_rate) == (8, 2, 4, 0.5)
    assert (seen.judged_hits, seen.wrong_hits, seen.wrong_rate) == (3, 2, 2 / 3)
    assert seen.reasons == {"similar": 3, "no_match": 2, "personal": 2, "exact": 1}
    assert (seen.examples[0].answer, seen.examples[0].served_answer) == ("14 days", "30 days")
    assert 0 < seen.hit_ms.median <= seen.hit_ms.p99
    assert leftovers() == []


def chat(*texts, system="Be brief.", **fields):
    roles = ["user", "assistant"] * len(texts)
    turns = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    return {"model": "small", "messages": [{"role": "system", "content": system}, *turns], **fields}


def test_requests_match_only_with_the_same_model_and_earlier_messages(url, tmp_path):
    shoes, boots = "how do returns work for shoes", "how do returns work for boots"
    after_a_tool = {"messages": [*chat(shoes)["messages"], {"role": "tool", "content": "7"}]}
    requests = [
        chat(shoes, "30 days", id=1),
        {"custom_id": "a", "body": chat([{"type": "text", "text": shoes}], stream=True)},
        {"request": chat(boots), "answer": "14 days"},
        chat(shoes, system="Be rude."),
        chat(shoes, model="large"),
        chat("hello", "hi", shoes),
        chat(shoes, tenant="globex"),
        *[{"model": "small", "input": shoes}, after_a_tool] * 2,
    ]
    (tmp_path / "log").write_text("\n".join(map(json.dumps, requests)))
    seen = replay(read_log(tmp_path / "log"), url=url, **WORDS)
    assert (seen.questions, seen.hits, seen.reasons["not_cacheable"]) == (11, 3, 2)
    assert [(hit.question, hit.served_answer) for hit in seen.examples] == [(boots, "30 days")]


@pytest.mark.parametrize("messages", ["why", [], [{"content": "why"}], chat(7)["messages"], None])
def test_a_malformed_request_is_refused_with_its_line(tmp_path, messages):
    (tmp_path / "log").write_text(
        f"{json.dumps(chat('why'))}\n{json.dumps({'messages': messages})}"
    )
    with pytest.raises(ValueError, match="line 2: messages must be a list"):
        read_log(tmp_path / "log")


def test_without_answers_the_wrong_rate_is_unknown(url):
    seen = replay(QUESTIONS * 2, url=url, **WORDS)
    assert (seen.hits, seen.judged_hits, seen.wrong_rate) == (5, 0, None)


def test_the_models_of_the_logs_languages_load_before_any_lookup_is_timed(url, monkeypatch):
    loaded = []
    monkeypatch.setattr(SemanticCache, "load_models", lambda _, tags=("en",): loaded.extend(tags))
    replay([LoggedQuestion("hola", scope=("acme", "es", "v1"))] * 2, url=url, **WORDS)
    assert loaded == ["es"]


def test_a_calibrated_setting_can_be_tried(url):
    log = [LoggedQuestion("how do returns work"), LoggedQuestion("hello, how do returns work")]
    options = WORDS | {"check": MatchCheck(model=False)}
    assert [replay(log, url=url, cutoff=cutoff, **options).hits for cutoff in (0.5, 1)] == [1, 0]


def test_a_failing_model_stops_it(url, log, leftovers):
    flaky = CallableEmbedder("flaky", lambda text: 1 / 0 if "3" in text else bag_of_words(text))
    with pytest.raises(UnavailableError, match="question 4 of 5: the embedder failed"):
        replay(QUESTIONS, url=url, **WORDS | {"embedder": flaky})
    with pytest.raises(UnavailableError, match="verifier failed"):
        replay(read_log(log), url=url, verifier=lambda *_: 1 / 0, **WORDS)
    assert leftovers() == []


@pytest.mark.one_node
def test_a_database_that_refuses_writes_stops_it(url, sql):
    sql("ALTER TABLE askonce.entries ADD CHECK (question <> 'question 2')")
    with pytest.raises(UnavailableError, match="question 3 of 5: the database"):
        replay(QUESTIONS, url=url, **WORDS)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_nothing(url, tmp_path, leftovers, number):
    path = tmp_path / "long.csv"
    path.write_text("question\n" + "\n".join(f"question {n}" for n in range(100_000)))
    # A shell starts background jobs with SIGINT ignored, and their children inherit that.
    code = "import signal as s, askonce.cli as c; s.signal(2, s.default_int_handler); c.main()"
    words = ["replay", str(path), "--no-check", "--url", url]
    with subprocess.Popen([sys.executable, "-c", code, *words]) as process:
        try:
            eventually(leftovers)
        finally:
            process.send_signal(number)
    assert process.returncode == 1
    assert leftovers() == []


def test_the_command_prints_a_summary_or_json(url, log):
    def run(*words):
        given = ["replay", str(log), "--url", url, "--no-check", "--threshold", "0.8", *words]
        return CliRunner().invoke(main, [*given, "--embedder", f"{__name__}:EMBEDDER"]).stdout

    assert "Hit rate    50.0% (4)\nWrong hits  66.7% (2 of 3)" in run()
    assert json.loads(run("--json", "--free-text"))["wrong_hits"] == 1


def test_the_command_reports_a_database_that_is_down(log, free_port):
    down = f"postgresql://nobody@127.0.0.1:{free_port()}/none"
    result = CliRunner().invoke(main, ["replay", str(log), "--url", down])
    assert (result.exit_code, result.stdout) == (3, "")
    assert "the database failed" in result.stderr
