import logging
import traceback

import pytest
from click.testing import CliRunner
from psycopg.conninfo import make_conninfo

from askonce import SemanticCache, SetupError, UnavailableError, upgrade
from askonce.cli import main
from askonce.db import local
from askonce.db.url import given_url
from tests.support import ACME, WORDS, answer

SECRET = "hunter2"


@pytest.mark.parametrize("blank", ["", "  "])
def test_a_blank_url_raises(blank, monkeypatch):
    with pytest.raises(ValueError, match="url is blank"):
        SemanticCache(url=blank)
    monkeypatch.setenv("ASKONCE_DATABASE_URL", blank)
    with pytest.raises(ValueError, match="ASKONCE_DATABASE_URL is blank"):
        SemanticCache()


def test_the_argument_wins_over_the_variable_and_may_be_sqlalchemys(monkeypatch):
    monkeypatch.setenv("ASKONCE_DATABASE_URL", "postgresql:///variable")
    assert given_url(None) == "postgresql:///variable"
    assert given_url("postgresql+psycopg:///argument") == "postgresql:///argument"


def test_no_url_and_no_local_extra_names_the_variable_first(monkeypatch):
    monkeypatch.setattr(local, "available", lambda: False)
    for action in (SemanticCache, upgrade):
        with pytest.raises(SetupError, match=r"^Set ASKONCE_DATABASE_URL.*askonce\[local\]"):
            action()


def test_no_url_runs_the_local_postgres_which_the_commands_manage(tmp_path, monkeypatch, caplog):
    def db(command):
        result = CliRunner().invoke(main, ["db", command])
        return result.exit_code, result.stdout.strip()

    monkeypatch.setenv("ASKONCE_HOME", str(tmp_path))
    try:
        assert db("status")[0] == 1
        with SemanticCache(**WORDS) as cache:
            cache.warm(ACME, {"q": answer()})
        code, status = db("status")
        assert (code, str(tmp_path) in status) == (0, True)
        assert db("stop")[0] == 0
        assert db("status")[0] == 1
        assert db("start") == db("url")
        for url in (None, db("url")[1]):
            with SemanticCache(url=url, **WORDS) as cache:
                assert cache.get(ACME, "q").hit
        assert caplog.text.count("Using the local Postgres") == 1
    finally:
        db("stop")


@pytest.mark.parametrize(
    "url",
    [
        f"mysql://me:{SECRET}@/shop",
        f"postgresql://me:{SECRET}%zz@/shop",
        f"postgresql://me:a@{SECRET}@db/shop",
        f"postgresql://me:{SECRET}/a@db/shop",
        f"postgresql://me:123/{SECRET}@db/shop",
        f"postgresql://me:/{SECRET}@db/shop",
        f"user=me password=a {SECRET}",
    ],
)
def test_a_malformed_url_is_refused_without_quoting_its_password(url):
    with pytest.raises(ValueError, match="Percent-encode") as caught:
        given_url(url)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_no_error_or_log_holds_the_password(server, free_port, caplog):
    caplog.set_level(logging.DEBUG)
    rejected = make_conninfo(server.url, password=SECRET)
    unreachable = make_conninfo(rejected, port=free_port())
    with SemanticCache(url=unreachable, **WORDS) as cache:
        for action, expected in [
            (lambda: SemanticCache(url=rejected), SetupError),
            (lambda: upgrade(rejected), SetupError),
            (lambda: upgrade(unreachable), UnavailableError),
            (cache.invalidate_all, UnavailableError),
        ]:
            with pytest.raises(expected) as caught:
                action()
            assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert "The database failed" in caplog.text
    assert SECRET not in caplog.text


def test_a_database_that_does_not_exist_is_a_wrong_set_up(server):
    missing = make_conninfo(server.url, dbname="missing")
    for action in (lambda: SemanticCache(url=missing), lambda: upgrade(missing)):
        with pytest.raises(SetupError, match=r"URL is wrong.*missing"):
            action()
