"""A mistake or an outage ends in a message and an exit code, and loses nothing."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from askonce import SemanticCache
from tests.support import ACME, WORDS, answer

ON_THE_DATABASE = [
    ["stats"],
    ["entries", "list"],
    ["ask", "why", "--scope", *ACME, "--no-check"],
    ["explain", "why", "--scope", *ACME, "--no-check"],
    ["purge", "source", "x"],
    ["purge", "corpus", "x", "--tenant", "acme"],
    ["sweep"],
    ["export", "kept"],
    ["import", "kept"],
    ["report", "kept"],
]


@pytest.fixture
def stopped():
    """The URL of a port that is ours and refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"postgresql://sam:hunter2@127.0.0.1:{closed.getsockname()[1]}/shop"


def test_a_database_that_is_down_or_not_set_up(askonce, stopped, make_database):
    empty = make_database()
    Path("kept").write_text("yesterday's")
    for command in [*ON_THE_DATABASE, ["doctor"]]:
        output = askonce(*command, "--url", stopped, exits=3).output
        assert "Connection refused" in output
        assert "hunter2" not in output
    for command in ON_THE_DATABASE:
        assert "askonce db upgrade" in askonce(*command, "--url", empty, exits=2).stderr
    assert [file.read_text() for file in Path().iterdir()] == ["yesterday's"]


def test_bad_arguments(askonce):
    ask = ["ask", "why", "--scope", *ACME, "--no-check"]
    Path("broken.py").write_text("def embed(:")
    for arguments, cause in [
        (["stats", "--url", "postgres:/sam:hunter2@"], "not a Postgres URL"),
        (["stats", "--tenant", ""], "tenant must not be blank"),
        (["purge", "source", "x", "--tenant", ""], "tenant must not be blank"),
        (["purge", "entry", "0", "--tenant", "acme"], "entry_id must be"),
        (["purge", "sync", "absent.csv", "--tenant", "acme"], "Cannot read absent.csv"),
        ([*ask, "--context", "pro"], "as JSON"),
        ([*ask, "--source", "x"], "need --answer"),
        ([*ask, "--embedder", "absent:thing"], "cannot load the embedder"),
        ([*ask, "--embedder", "broken:embed"], "broken.py, line 1"),
        ([*ask, "--ttl", "nan"], "ttl_s must be"),
        (["sweep", "--max-size-mb", "-1"], "size budget"),
        (["export", "absent/file"], "no folder"),
        (["report", "."], "directory"),
        (["import", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["import", "."], "not a plain file"),
        (["import", "x", "--ttl", "5"], "are for FAQs"),
        (["doctor", "--grants"], "needs --role"),
        (["db", "upgrade", "--since", "0001"], "needs --sql"),
        (["db", "upgrade", "--sql", "--since", "1.0"], "not a revision"),
    ]:
        message = askonce(*arguments, exits=2).stderr
        assert cause in message
        assert "hunter2" not in message


def test_a_sync_from_a_file_with_no_sources_is_refused(askonce, url):
    Path("sources.csv").write_text("source,hash\n")
    with SemanticCache(url=url, **WORDS) as cache:
        cache.warm(ACME, {"can I return it": answer()})
        refusal = askonce("purge", "sync", "sources.csv", "--tenant", "acme", "--yes", exits=2)
        assert "lists no sources" in refusal.stderr
        assert cache.get(ACME, "can I return it").hit


@pytest.mark.parametrize("command", [["replay"], ["calibrate"], ["import", "--scope", *ACME]])
def test_a_question_that_is_not_a_string_is_refused(askonce, command):
    row = {"question": ["why"], "answer": "a", "question_a": "why", "question_b": 7, "same": 1}
    Path("rows.jsonl").write_text(json.dumps(row))
    assert "must be a string" in askonce(*command, "rows.jsonl", exits=2).stderr


HELP_FOR_EVERY_COMMAND = """
import sys
from askonce.cli import main
for name in main.commands:
    main([name, "--help"], standalone_mode=False)
print(*{"alembic", "jinja2", "numpy", "psycopg", "rich", "sqlalchemy"} & set(sys.modules), end="",
    file=sys.stderr)
"""


def test_help_loads_no_heavy_library():
    run = subprocess.run([sys.executable, "-c", HELP_FOR_EVERY_COMMAND], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


COMMANDS_THAT_ONLY_QUERY = """
import sys
from askonce.cli import main
for command in ("stats", "entries list", "keys list", "prices list", "sweep", "export"):
    main([*command.split(), "--url", sys.argv[1]], standalone_mode=False)
print("loaded", {"askonce.semantic", "askonce.matching", "chardet", "jinja2"} & set(sys.modules))
"""


def test_commands_that_only_query_load_neither_the_cache_nor_the_pages(url):
    run = subprocess.run([sys.executable, "-c", COMMANDS_THAT_ONLY_QUERY, url], capture_output=True)
    assert run.stdout.endswith(b"loaded set()\n"), run.stderr
