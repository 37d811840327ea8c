import os
import subprocess
import sys
import uuid
from hashlib import sha256
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from click.testing import CliRunner
from psycopg.conninfo import make_conninfo
from sqlalchemy import Column, Integer, MetaData, Table, inspect

from askonce import SemanticCache, SetupError, upgrade
from askonce.cli import main
from askonce.db.migrate import engine_for
from askonce.db.models import Model, is_ours
from askonce.db.revision import REVISION
from tests.support import ACME, WORDS, answer, eventually, execute

pytestmark = pytest.mark.one_node

CHECKOUT = Path(__file__).parents[2]
OUR_OBJECTS = """
    SELECT what.type, what.identity FROM pg_depend, pg_identify_object(classid, objid, 0) AS what
    WHERE refobjid = 'askonce'::regnamespace ORDER BY 1, 2"""


def alembic(url, *arguments):
    environment = {**os.environ, "ASKONCE_DATABASE_URL": url}
    command = [sys.executable, "-m", "alembic", *arguments]
    subprocess.run(command, cwd=CHECKOUT, env=environment, check=True)


def assert_it_works(url):
    with SemanticCache(url=url, **WORDS) as cache:
        assert cache.put(cache.get(ACME, "a b c d e"), answer())
        assert cache.get(ACME, "a b c d e f").hit
        cache.flush()
        cache.sweep()
        assert cache.sync_sources({"policy": "1"}, tenant="acme") == 1
        assert not cache.get(ACME, "a b c d e").hit
        assert cache.erase_tenant("acme") == 0


@pytest.fixture
def empty(make_database):
    return make_database()


@pytest.fixture
def role(server):
    name = f"role_{uuid.uuid4().hex}"
    execute(server.url, f"CREATE ROLE {name} LOGIN PASSWORD 'pw'")
    return name


def test_the_migrations_equal_the_models(url):
    options = {"include_schemas": True, "include_name": is_ours, "compare_server_default": True}
    with engine_for(url).connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table_schema": "askonce", **options}
        )
        assert compare_metadata(context, Model.metadata) == []
        for table in Model.metadata.sorted_tables:  # Alembic does not compare primary keys
            key = inspect(connection).get_pk_constraint(table.name, "askonce")
            assert key["constrained_columns"] == [column.name for column in table.primary_key]


def test_the_code_expects_the_newest_migration():
    scripts = ScriptDirectory(CHECKOUT / "alembic", version_locations=[CHECKOUT / "migrations"])
    assert scripts.get_heads() == [REVISION]


def test_alembic_goes_down_then_up_in_a_checkout(url):
    objects = execute(url, OUR_OBJECTS)
    alembic(url, "downgrade", "base")
    assert execute(url, OUR_OBJECTS) == [("table", "askonce.alembic_version")]
    with pytest.raises(SetupError, match="askonce db upgrade"):
        SemanticCache(url=url)
    alembic(url, "upgrade", "head")
    assert execute(url, OUR_OBJECTS) == objects
    assert_it_works(url)


def test_two_upgrades_at_once_where_transactions_default_to_serializable(empty):
    [(name,)] = execute(empty, "SELECT current_database()")
    execute(empty, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    command = [sys.executable, "-c", "import askonce, sys; askonce.upgrade(sys.argv[1])", empty]
    with psycopg.connect(empty) as gate:
        gate.execute("SELECT pg_advisory_xact_lock(hashtext('askonce'), hashtext('upgrade'))")
        upgrades = [subprocess.Popen(command) for _ in range(2)]
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        eventually(lambda: gate.execute(waiting).fetchone() == (2,))
    assert [process.wait() for process in upgrades] == [0, 0]
    assert_it_works(empty)


def test_the_printed_sql_makes_the_same_schema(empty, url, server, tmp_path):
    script = tmp_path / "upgrade.sql"
    script.write_text(CliRunner().invoke(main, ["db", "upgrade", "--sql"]).stdout)
    server.run("psql", "--set=ON_ERROR_STOP=1", f"--file={script}", empty)

    def schema(url):
        dump = server.run("pg_dump", "--schema-only", url).stdout
        return [line for line in dump.splitlines() if not line.startswith("\\")]

    assert schema(empty) == schema(url)
    assert_it_works(empty)


def test_it_lives_beside_the_applications_own_alembic_history(empty):
    theirs = MetaData()
    Table("entries", theirs, Column("id", Integer, primary_key=True))
    with engine_for(empty).begin() as connection:
        theirs.create_all(connection)
    execute(empty, "CREATE TABLE alembic_version AS SELECT 'f00d'::varchar(32) AS version_num")
    upgrade(empty)
    assert_it_works(empty)
    with engine_for(empty).connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == "f00d"
        assert compare_metadata(context, theirs) == []


def test_a_role_that_may_only_use_the_tables_runs_the_cache(url, role):
    """It may run no DDL at all, not even for a temporary table."""
    [(name,)] = execute(url, "SELECT current_database()")
    execute(url, f"REVOKE TEMPORARY ON DATABASE {name} FROM public")
    as_role = make_conninfo(url, user=role, password="pw")
    with pytest.raises(SetupError, match="permission denied"):
        SemanticCache(url=as_role)
    execute(
        url,
        f"""GRANT USAGE ON SCHEMA askonce TO {role};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA askonce TO {role}""",
    )
    assert_it_works(as_role)


def test_a_missing_schema_names_the_command_and_is_not_created(empty):
    with pytest.raises(SetupError, match="askonce db upgrade"):
        SemanticCache(url=empty)
    assert execute(empty, "SELECT to_regnamespace('askonce')") == [(None,)]


def test_a_newer_schema_is_neither_used_nor_migrated(url, sql):
    sql("UPDATE askonce.alembic_version SET version_num = '9999'")
    for action in (lambda: SemanticCache(url=url), lambda: upgrade(url)):
        with pytest.raises(SetupError, match=r"newer askonce.*askonce db upgrade.*9999"):
            action()


def test_pgvector_may_live_off_the_search_path(empty):
    execute(empty, 'CREATE SCHEMA "Add-ons"; CREATE EXTENSION vector SCHEMA "Add-ons"')
    upgrade(empty)
    assert_it_works(empty)


def test_a_role_without_rights_is_told_what_an_administrator_must_run(empty, role):
    execute(empty, "CREATE SCHEMA extensions")
    as_role = make_conninfo(empty, user=role, password="pw")
    for told, run in [
        (f"CREATE SCHEMA askonce AUTHORIZATION {role};", ""),
        ("CREATE EXTENSION vector;", "ALTER EXTENSION vector SET SCHEMA extensions"),
        (f"GRANT USAGE ON SCHEMA extensions TO {role};", ""),
    ]:
        with pytest.raises(SetupError, match=f"administrator.*{told}"):
            upgrade(as_role)
        execute(empty, told + run)
    upgrade(as_role)
    assert_it_works(as_role)


def test_an_encoding_that_cannot_hold_every_question_is_refused(empty):
    name = f"latin_{uuid.uuid4().hex}"
    execute(empty, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(SetupError, match="UTF8"):
        upgrade(make_conninfo(empty, dbname=name))


DEFINITIONS = """
    SELECT oid::regprocedure::text, pg_get_functiondef(oid), obj_description(oid)
    FROM pg_proc WHERE pronamespace = 'askonce'::regnamespace
    UNION SELECT relname, pg_get_viewdef(oid), obj_description(oid)
    FROM pg_class WHERE relnamespace = 'askonce'::regnamespace AND relkind = 'v'
    UNION SELECT tgname, pg_get_triggerdef(oid), NULL FROM pg_trigger WHERE NOT tgisinternal"""


def test_the_migrations_arrive_at_the_current_functions_views_and_triggers(url, sql):
    migrated = set(sql(DEFINITIONS))
    for kind, name in sql(OUR_OBJECTS):
        if kind in ("function", "view"):
            sql(f"DROP {kind} IF EXISTS {name} CASCADE")
    assert sql(DEFINITIONS) == []
    for file in sorted((CHECKOUT / "src/askonce/db/sql").glob("*.sql")):
        sql(file.read_text())
    assert set(sql(DEFINITIONS)) == migrated


def test_the_released_migration_is_never_edited():
    files = [CHECKOUT / "migrations/0001_create_schema.py", *CHECKOUT.glob("migrations/0001/*")]
    content = b"".join(file.read_bytes() for file in sorted(files))
    assert sha256(content).hexdigest()[:16] == "5d124d2766003e17"
