"""All but the first two need ASKONCE_TEST_URL to name a database on a Citus coordinator."""

import os
import re

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from askonce import SemanticCache, SetupError, upgrade
from askonce.db.citus import SHARDED, distribute
from askonce.db.connection import _Adapter
from askonce.db.database import Database
from askonce.db.models import Model
from tests.support import ACME, GLOBEX, WORDS, answer, execute


@pytest.mark.one_node
def test_without_citus_it_says_so_and_changes_nothing(url, sql):
    triggers = sql("SELECT tgname FROM pg_trigger ORDER BY 1")
    with pytest.raises(SetupError, match=r"no Citus.*CREATE EXTENSION citus"):
        distribute(url)
    assert sql("SELECT tgname FROM pg_trigger ORDER BY 1") == triggers


@pytest.mark.one_node
def test_the_tenant_leads_the_key_of_every_sharded_table(make_database):
    for table in Model.metadata.sorted_tables:
        if table.name in SHARDED:
            assert table.primary_key.columns.keys()[0] == "tenant"
    with pytest.raises(SetupError, match="askonce db upgrade"):
        distribute(make_database())


@pytest.fixture
def cluster(request):
    if not os.environ.get("ASKONCE_TEST_URL"):
        pytest.skip("needs a Citus coordinator in ASKONCE_TEST_URL")
    distribute(url := request.getfixturevalue("url"))
    return url


def test_sharding_keeps_the_rows_and_leaves_no_copy_behind(cluster, sql):
    sql("DROP SCHEMA askonce CASCADE")
    upgrade(cluster)
    with SemanticCache(url=cluster, **WORDS) as cache:
        for scope in (ACME, GLOBEX):
            cache.warm(scope, {"q": answer(scope[0])})
        distribute(cluster)
        distribute(cluster)
        assert [cache.get(scope, "q").answer for scope in (ACME, GLOBEX)] == ["acme", "globex"]
        assert cache.invalidate_source("policy") == 2
    sharded = dict(sql("SELECT table_name::text, colocation_id FROM citus_tables"))
    assert sharded.keys() == {f"askonce.{table}" for table in SHARDED}
    assert len(set(sharded.values())) == 1
    assert {sql("SELECT pg_relation_size(%s::regclass)", table)[0][0] for table in sharded} == {0}


def test_a_lookup_touches_one_shard(cluster, monkeypatch):
    sent, query = [], Database.query_with

    def recording(database, statement, values):
        if (
            statement.sql().lstrip(b"( \n").startswith(b"SELECT")
            and b"askonce.entries" in statement.sql()
        ):
            sent.append((statement, values))
        return query(database, statement, values)

    with SemanticCache(url=cluster, **WORDS) as cache:
        cache.warm(ACME, {"a b c d e": answer()})
        cache.store(ACME, "q", [1, 0], "stored", [])
        monkeypatch.setattr(Database, "query_with", recording)
        for _ in range(3):  # cold, then with a hint
            assert cache.lookup(ACME, [1, 0]) == "stored"
        assert cache.get(ACME, "a b c d e").hit
        assert cache.get(ACME, "a b c d e f").hit
    assert len({statement for statement, _ in sent}) >= 3
    with psycopg.connect(cluster, autocommit=True) as connection:
        for statement, values in sent:
            adapter = _Adapter(statement)
            plan = connection.pgconn.exec_params(
                b"EXPLAIN " + statement.sql(), adapter.encode(values), None, adapter.formats
            )
            lines = b"\n".join(plan.get_value(row, 0) for row in range(plan.ntuples)).decode()
            assert re.findall(r"Task Count: (\d+)", lines) == ["1"], lines


def test_truncating_the_sources_is_a_purge(cluster, sql):
    with SemanticCache(url=cluster, **WORDS) as cache:
        cache.warm(ACME, {"q": answer()})
        early = cache.get(ACME, "new")
        sql("TRUNCATE askonce.sources")
        assert not cache.get(ACME, "q").hit
        assert not cache.put(early, answer())


def test_a_miss_during_an_open_purge_is_refused_whatever_the_workers_transaction_ids(cluster, sql):
    """The workers' ids are pushed ahead, so a snapshot taken there would seem to see the purge."""
    [(next_id,)] = sql("SELECT pg_current_xact_id()::text::bigint")
    advance = f"""DO $$ BEGIN
        WHILE pg_current_xact_id()::text::bigint < {next_id + 1_000} LOOP COMMIT; END LOOP;
    END $$"""
    for host, port in sql("SELECT * FROM citus_get_active_worker_nodes()"):
        execute(make_conninfo(cluster, host=host, port=port), advance)
    with SemanticCache(url=cluster, timeout_s=30, **WORDS) as cache:
        cache.store(ACME, "q", [1, 0], "stored", [])
        with psycopg.connect(cluster) as connection:
            cache.invalidate_source("policy", connection=connection)
            during = cache.get(ACME, "new")
            assert cache.lookup(ACME, [1, 0.8]) is None
        assert not cache.put(during, answer())
        assert not cache.store(ACME, "q", [1, 0.8], "stale", ["policy"])
