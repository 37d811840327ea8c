"""What the release with revision 0001 stored is still served, and deploys roll from 0002 on."""

import json
import random
import threading
import uuid
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner
from psycopg.conninfo import make_conninfo

from alembic import command
from askonce import SemanticCache, SetupError, upgrade
from askonce.caches import BlockingCaches, Query, Similarity
from askonce.cli import main
from askonce.db import migrate
from askonce.db.revision import REVISION
from askonce.keys import with_spacing
from askonce.matching import MatchCheck
from tests.caches import entries
from tests.support import ACME, WORDS, answer, eventually, execute

pytestmark = pytest.mark.one_node

RELEASED = Path(__file__).parent / "released_0001"
SCOPE = ("words", "en", "v1")
BY_TEXT = {
    "a b c d e": "plain",
    "f g h i j": "spaced",
    "if a:\n    b()\n    c()": "program",
    "len('k  l')": "quoted",
    "long " * 100: "too long to embed",
}


def migrate_to(url, revision, *more_revisions):
    config = migrate._config()
    config.attributes["url"] = url
    locations = [config.get_main_option("version_locations"), *map(str, more_revisions)]
    config.set_main_option("version_locations", "\n".join(locations))
    command.upgrade(config, revision)


@pytest.fixture
def at_0001(make_database):
    migrate_to(url := make_database(), "0001")
    return url


@pytest.fixture
def url(at_0001):
    execute(at_0001, (RELEASED / "rows.sql").read_text())
    upgrade(at_0001)
    return at_0001


def assert_entries_are_served(cache):
    assert {question: cache.get(SCOPE, question).answer for question in BY_TEXT} == BY_TEXT
    assert cache.get(SCOPE, "a b c d e f").metadata == {"page": [2]}
    assert cache.get(SCOPE, "o p q", context={"about": "orders"}).answer == "in a context"
    assert cache.lookup(SCOPE, [3, 4]) == "by vector"
    for respaced in ("if a:\n    b()\nc()", "if a: b() c()", "len('k l')"):
        assert cache.get(SCOPE, respaced).reason != "exact"


def test_entries_reports_settings_and_hashes_hold_and_can_be_purged(open_cache):
    cache = open_cache(**WORDS)
    assert_entries_are_served(cache)
    assert cache.get(SCOPE, "a b c d e wrong").reason == "reported_wrong"
    assert cache.get(SCOPE, "hi a b c d e wrong").reason == "reported_wrong"
    assert cache.get(("words", "en", "v2"), "r s z").answer == "loosely"
    assert not cache.store(SCOPE, "q", [1], "a", {"synced": "0"})
    assert cache.sync_sources({"policy": "1", "synced": "2"}, tenant="words") == 1
    assert cache.invalidate_source("policy", tenant="words") == 7
    assert not any(cache.get(SCOPE, question).hit for question in BY_TEXT)


def test_the_bundled_models_still_match_their_entries_and_settings(url, sql):
    german, strict = ("acme", "de", "v1"), ("strict", "en", "v1")
    reworded = "May I return opened earphones?"
    with SemanticCache(url=url) as cache:
        assert cache.get(ACME, reworded).answer == "English"
        assert cache.get(strict, reworded).reason == "no_match"
        assert cache.get(german, "Wie lange dauert der Versand?").answer == "German"
        assert cache.warm(german, {"Wie lange dauert der Versand?": answer("Zwei Tage.")})
        assert sql("SELECT answer FROM askonce.entries WHERE language = 'de'") == [("Zwei Tage.",)]
    with SemanticCache(url=url, check=MatchCheck(model=False)) as cache:
        assert cache.get(ACME, reworded).hit
        assert not cache.get(strict, reworded).hit


def test_the_three_caches_are_served_in_every_tier_and_can_be_purged(url, sql):
    reworded = {"plan_hash": "another", "query": Query("u v w x y z", "en", "the rest")}
    similar = "SELECT kind FROM askonce.entries WHERE kind <> 'semantic' ORDER BY kind"
    with BlockingCaches(url, similarity=Similarity(**WORDS)) as caches:
        assert entries.served(caches) == entries.ALL
        assert caches.corpus_version(entries.ACME, corpus_id="wiki") == 1
        for name in ("retrieval", "answer"):
            assert entries.get(caches, name, **reworded) == entries.VALUES[name]
        assert sql(similar) == [("answer",), ("retrieval",)]
        assert sql("SELECT * FROM askonce.live_entries WHERE question = 'u v w x y'") == []
        for rule in ("policy", "corpus", "model"):
            assert entries.invalidate(caches, rule) == 1
        assert (entries.served(caches), sql(similar)) == (set(), [])


def run_import(url, *options):
    arguments = ["import", str(RELEASED / "export.jsonl"), "--url", url, "--json", *options]
    return json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)


def test_its_export_imports(make_database):
    run_import(url := make_database("migrated"), "--ignore-purges")
    with SemanticCache(url=url, **WORDS) as cache:
        assert_entries_are_served(cache)
    with SemanticCache(url=url, check=False) as cache:
        assert cache.get(("acme", "de", "v1"), "Wie lange dauert der Versand?").answer == "German"


def test_its_export_does_not_bring_back_what_it_purged(url, sql, monkeypatch):
    monkeypatch.setattr("askonce.admin.purge_log.DAYS_KEPT", 1e5)  # however old the fixture gets
    assert run_import(url)["skipped"]["purged"] == 1
    assert sql("SELECT * FROM askonce.entries WHERE question LIKE 'while%'") == []


def test_the_migration_and_the_code_agree_on_which_spacing_matters(at_0001):
    rng, pieces = random.Random(0), [*"ab'\"`(]:-*é“", " ", " ", "  ", "\n", "\n ", "\t", "\r\n"]
    questions = {"".join(rng.choices(pieces, k=rng.randint(1, 9))) for _ in range(3_000)}
    key = uuid.uuid4()
    with psycopg.connect(at_0001) as connection:
        connection.execute(
            """INSERT INTO askonce.entries (tenant, scope_key, id, stored_at, used_at, size, ttl_s,
                question_key, answer, question, sources, tokens, seconds, namespace, language,
                prompt_version, embedder, dimensions)
            SELECT '', %(key)s, id, now(), now(), 0, 0, %(key)s, '', question, '{}', 0, 0, '', '',
                '', '', 0 FROM unnest(%(questions)s::text[]) WITH ORDINALITY AS q (question, id)""",
            {"key": key, "questions": list(questions)},
        )
    upgrade(at_0001)
    keys = dict(execute(at_0001, "SELECT question, question_key FROM askonce.entries"))
    assert [q for q in questions if keys[q].bytes != with_spacing(key.bytes, q)] == []
    assert 300 < sum(new != key for new in keys.values()) < 2_000


def test_a_role_keeps_its_rights_on_the_new_tables(at_0001):
    role = f"role_{uuid.uuid4().hex}"
    execute(
        at_0001,
        f"""CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA askonce TO {role};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA askonce TO {role}""",
    )
    upgrade(at_0001)
    with SemanticCache(url=make_conninfo(at_0001, user=role, password="pw"), **WORDS) as cache:
        assert cache.put(cache.get(ACME, "q", refresh=True), answer())
        cache.set_distinct_terms("acme", ["Pro"])
        cache.sweep()


def trial_revision(folder, oldest_usable_by):
    (folder / "trial.py").write_text(f'''
from alembic import op
revision, down_revision = "9000", "{REVISION}"

def upgrade():
    op.execute("""
        ALTER TABLE askonce.sources ADD note text;
        ALTER TABLE askonce.entries ADD note text DEFAULT 'new';
        ALTER TABLE askonce.counters ADD notes bigint NOT NULL DEFAULT 0;
        INSERT INTO askonce.revisions VALUES ('9000', '{oldest_usable_by}')""")
''')
    return folder


def test_workers_run_and_restart_while_a_newer_release_migrates(
    make_database, tmp_path, monkeypatch, caplog
):
    url, rounds, stop = make_database("migrated"), [], threading.Event()
    config = migrate._config()
    locations = (
        f"{config.get_main_option('version_locations')}\n{trial_revision(tmp_path, REVISION)}"
    )
    config.set_main_option("version_locations", locations)

    def work(cache, tenant):
        while not stop.is_set():
            cache.ask((tenant, "en", "v1"), "a b c d e", lambda _: answer())
            hit = cache.get((tenant, "en", "v1"), "a b c d e f").hit
            rounds.append((hit, cache.invalidate_source("policy", tenant=tenant)))

    with SemanticCache(url=url, timeout_s=30, **WORDS) as cache:
        workers = [threading.Thread(target=work, args=(cache, tenant)) for tenant in "ab"]
        for worker in workers:
            worker.start()
        try:
            eventually(lambda: len(rounds) > 10)
            with monkeypatch.context() as newer_release:
                newer_release.setattr(migrate, "_config", lambda: config)
                upgrade(url)
            before = len(rounds)
            eventually(lambda: len(rounds) > before + 20)
        finally:
            stop.set()
            for worker in workers:
                worker.join()
    assert execute(url, "SELECT version_num FROM askonce.alembic_version") == [("9000",)]
    assert set(rounds[-10:]) == {(True, 1)}
    assert caplog.text == ""

    upgrade(url)  # as a worker that migrates when it starts would
    with SemanticCache(url=url, **WORDS) as restarted:
        assert restarted.put(restarted.get(ACME, "q"), answer())
    assert CliRunner().invoke(main, ["stats", "--url", url]).exit_code == 0


def test_a_schema_that_does_not_allow_this_release_is_refused(make_database, tmp_path):
    migrate_to(url := make_database("migrated"), "head", trial_revision(tmp_path, "9000"))
    with pytest.raises(SetupError, match="newer askonce"):
        SemanticCache(url=url)
