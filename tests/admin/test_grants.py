"""The printed grants are all that a role gets here, in a database that gives PUBLIC little."""

import io
import secrets

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.errors import InsufficientPrivilege

from askonce import SemanticCache, SetupError, upgrade
from askonce.admin.connection import Selection, opened, reading
from askonce.admin.doctor import diagnose
from askonce.admin.export import export_entries
from askonce.admin.grants import grants_sql, missing_rights
from askonce.admin.report import render_report
from askonce.caches import Caches, RequestContext
from tests.support import ACME, WORDS, answer

pytestmark = pytest.mark.one_node


@pytest.fixture
def url(make_database):
    url = make_database()
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("""CREATE SCHEMA "Off Path"; CREATE EXTENSION vector SCHEMA "Off Path";
            ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC""")
    upgrade(url)
    return url


@pytest.fixture
def role(sql):
    name = f"Shop's 100% {secrets.token_hex(4)}"
    sql(f"CREATE ROLE \"{name}\" LOGIN PASSWORD 'hunter2'")
    return name


@pytest.fixture
def role_url(url, role):
    return make_conninfo(url, user=role, password="hunter2")


def grant(url, sql, role, read_only):
    with opened(url) as connection:
        sql(grants_sql(connection, role, read_only=read_only))
        assert missing_rights(connection, role, read_only=read_only) == []


def test_the_doctor_gives_a_role_with_no_rights_the_grants_that_it_needs(role_url, sql):
    with pytest.raises(SetupError, match="askonce doctor"):
        SemanticCache(url=role_url, **WORDS)
    [failed] = [check for check in diagnose(role_url) if check.status == "failed"]
    assert failed.name == "grants"
    sql(failed.fix.removeprefix("Have an administrator run:"))
    assert not [check for check in diagnose(role_url) if check.status == "failed"]


async def test_the_application_role_can_do_all_that_a_cache_does(url, sql, role, role_url):
    grant(url, sql, role, read_only=False)
    with SemanticCache(url=role_url, max_size_mb=0.01, **WORDS) as cache:
        cache.sync_sources({"policy": "1"}, tenant="acme")
        assert not cache.ask(ACME, "can I return it", lambda _: answer()).hit
        assert cache.get(ACME, "can I return it please").hit
        cache.report_wrong(cache.get(ACME, "can I return it now"))
        cache.apply_setting("acme", (0.7, 0))
        cache.flush()
        assert sql("SELECT count(*) FROM askonce.paraphrases") == [(2,)]
        assert cache.invalidate_source("policy") == 1
        assert cache.warm(ACME, {f"question {n}": answer() for n in range(50)}) == 50
        cache.sweep()
        assert 0 < cache.erase_tenant("acme") < 50
    async with Caches(url=role_url) as caches:
        key = {"plan_hash": "h", "corpus_version": 0}
        await caches.retrieval.put(RequestContext(tenant_id="acme"), **key, value=[])
    assert sql("SELECT cache FROM askonce.sizes") == [("retrieval",)]
    with psycopg.connect(role_url) as connection, pytest.raises(InsufficientPrivilege):
        connection.execute("DELETE FROM askonce.alembic_version")


def test_the_read_only_role_can_report_and_export_but_not_purge(url, sql, cache, role, role_url):
    grant(url, sql, role, read_only=True)
    cache.warm(ACME, {"can I return it": answer()})
    sql("CREATE TABLE askonce.from_a_later_migration ()")
    with reading(role_url) as connection:
        assert missing_rights(connection, role, read_only=True) == []
        assert "DELETE on entries" in missing_rights(connection, role, read_only=False)
        assert "acme" in render_report(connection, Selection(), days=7)
        assert export_entries(connection, Selection(), io.StringIO()) == {"exported": 1}
    with SemanticCache(url=role_url, **WORDS) as reader:
        assert reader.explain(ACME, "can I return it please")[0].passed
    with psycopg.connect(role_url, autocommit=True) as connection:
        for change in ["SELECT askonce.purge_scope('default')", "DELETE FROM askonce.live_entries"]:
            with pytest.raises(InsufficientPrivilege):
                connection.execute(change)
