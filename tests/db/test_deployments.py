"""Behind PgBouncer, across a failover, and after a dump and restore."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from askonce import Reason, SemanticCache, SetupError, UnavailableError, upgrade
from askonce.db.local import account
from tests.consistency.run import check
from tests.consistency.workload import EVERYTHING
from tests.support import ACME, WORDS, answer, eventually, execute, kill

pytestmark = pytest.mark.one_node


@pytest.fixture
def pgbouncer(tmp_path, free_port):
    """Starts PgBouncer in transaction mode in front of a URL, and returns its own."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("needs PgBouncer: apt-get install pgbouncer")
    processes = []

    def start(url):
        port = free_port()
        (config := tmp_path / f"{port}.ini").write_text(
            f"[databases]\npooled = {make_conninfo(**conninfo_to_dict(url))}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
            "server_round_robin = 1\n"  # so that successive statements reach different sessions
        )
        processes.append(subprocess.Popen([*account.launcher(), program, "--quiet", config]))
        pooled = f"postgresql://postgres@127.0.0.1:{port}/pooled"
        eventually(lambda: psycopg.pq.PGconn.ping(pooled.encode()) == psycopg.pq.Ping.OK)
        return pooled

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_pgbouncer_carries_everything_and_keeps_no_trace(
    pgbouncer, make_database, open_cache, caplog
):
    upgrade(pooled := pgbouncer(make_database()))
    state = """SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
        UNION ALL SELECT name FROM pg_prepared_statements
        UNION ALL SELECT mode FROM pg_locks WHERE (locktype, pid) = ('advisory', pg_backend_pid())
    """
    cache = open_cache(url=pooled, timeout_s=30, **WORDS)

    def use(tenant):
        scope = (tenant, "en", "v1")
        assert not cache.ask(scope, "a b c d e", lambda _: answer(tenant)).hit
        assert cache.store(scope, "q", [1, 0], tenant, ["policy"])
        for _ in range(10):
            assert cache.get(scope, "a b c d e f").answer == cache.lookup(scope, [1, 0]) == tenant
        early = cache.get(scope, "new")
        assert cache.invalidate_source("policy", tenant=tenant) == 2
        assert not cache.put(early, answer())

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(use, "abcdefgh"))
    cache.sweep()
    cache.close()
    assert caplog.text == ""
    assert [execute(pooled, state) for _ in range(4)] == [[]] * 4


def test_no_promise_breaks_behind_pgbouncer(pgbouncer, url, tmp_path):
    verdict = check(pgbouncer(url), tmp_path, EVERYTHING, operations=1_000, seed=2, faults=1)
    assert verdict.violations == {}
    assert verdict.counts["hit exact"]


def test_behind_pgbouncer_another_default_isolation_is_refused(pgbouncer, url, sql):
    [(name,)] = sql("SELECT current_database()")
    sql(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    with pytest.raises(SetupError, match="ALTER ROLE"):
        SemanticCache(url=pgbouncer(url))


@pytest.fixture
def primary_and_standby(make_server):
    primary, standby = make_server(), make_server()
    primary.start()
    upgrade(primary.url)
    with SemanticCache(url=primary.url, **WORDS) as cache:
        cache.warm(ACME, {"kept": answer("a", ["other"]), "purged": answer()})
    primary.run("pg_basebackup", "-R", "--no-sync", "-c", "fast", "-D", str(standby.data_folder))
    standby.start()
    yield primary, standby
    for server in (primary, standby):
        server.stop(immediate=True)


def test_a_lagging_standby_is_never_read(primary_and_standby, pgbouncer, caplog):
    primary, standby = primary_and_standby
    execute(standby.url, "SELECT pg_wal_replay_pause()")
    eventually(
        lambda: execute(standby.url, "SELECT pg_get_wal_replay_pause_state()") == [("paused",)]
    )
    execute(primary.url, "SELECT askonce.purge_source('default', 'policy')")
    assert execute(standby.url, "SELECT count(*) FROM askonce.entries") == [(2,)]
    for url in (make_conninfo(standby.url, target_session_attrs="any"), pgbouncer(standby.url)):
        caplog.clear()
        with SemanticCache(url=url, **WORDS) as cache:
            assert cache.get(ACME, "purged").reason == Reason.DATABASE_UNAVAILABLE
            with pytest.raises(UnavailableError):
                cache.invalidate_all()
        assert "standby" in caplog.text


def test_a_standby_behind_pgbouncer_is_used_once_it_is_promoted(primary_and_standby, pgbouncer):
    primary, standby = primary_and_standby
    with SemanticCache(url=pgbouncer(standby.url), **WORDS) as cache:
        assert cache.get(ACME, "kept").reason == Reason.DATABASE_UNAVAILABLE
        kill(primary)
        standby.run("pg_ctl", "promote")
        eventually(lambda: cache.get(ACME, "kept").hit)


def test_a_url_with_two_hosts_follows_a_promotion(primary_and_standby):
    primary, standby = primary_and_standby
    ports = ",".join(conninfo_to_dict(server.url)["port"] for server in (standby, primary))
    url = make_conninfo(primary.url, host="127.0.0.1,127.0.0.1", port=ports)
    with SemanticCache(url=url, **WORDS) as cache:
        assert cache.invalidate_source("policy") == 1
        eventually(lambda: execute(standby.url, "SELECT count(*) FROM askonce.entries") == [(1,)])
        standby.stop()  # what follows never reaches it, though this process's hint has seen it
        for _ in range(200):
            cache.store(ACME, "q", [1, 0], "lost", [])
            assert cache.lookup(ACME, [1, 0]) == "lost"
        early = cache.get(ACME, "new")
        kill(primary)
        standby.start()
        assert cache.get(ACME, "kept").reason == Reason.DATABASE_UNAVAILABLE

        standby.run("pg_ctl", "promote")
        eventually(lambda: cache.get(ACME, "kept").hit)
        assert not cache.get(ACME, "purged").hit
        assert cache.lookup(ACME, [1, 0]) is None
        assert cache.store(ACME, "q", [1, 0], "after", [])
        assert cache.lookup(ACME, [1, 0]) == "after"
        cache.invalidate_source("policy")  # under a transaction id that the miss saw as finished
        assert not cache.put(early, answer())


def test_a_running_process_carries_on_after_a_dump_and_restore(make_server, tmp_path):
    """The new server counts its transactions from the start again."""
    (server := make_server()).start()
    upgrade(server.url)
    with SemanticCache(url=server.url, **WORDS) as cache:
        cache.warm(ACME, {"kept": answer("a", ["other"])})
        for _ in range(100):
            cache.store(ACME, "q", [1, 0], "dumped", [])
        cache.invalidate_source("policy")
        server.run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")
        for _ in range(200):
            cache.store(ACME, "q", [0, 1], "lost", [])
            assert cache.lookup(ACME, [0, 1]) == "lost"
        early = cache.get(ACME, "new")

        server.stop(immediate=True)
        password = (server.data_folder / "askonce.password").read_text()
        shutil.rmtree(server.data_folder)
        server.start()
        server.run("psql", "-c", f"ALTER ROLE postgres PASSWORD '{password}'")
        (server.data_folder / "askonce.password").write_text(password)
        server.run("pg_restore", "--single-transaction", "-d", "postgres", str(tmp_path / "dump"))
        ahead = "SELECT marked_by > pg_current_xact_id() FROM askonce.marks"
        assert execute(server.url, ahead) == [(True,)]

        eventually(lambda: cache.get(ACME, "kept").hit)
        assert (cache.lookup(ACME, [1, 0]), cache.lookup(ACME, [0, 1])) == ("dumped", None)
        assert cache.store(ACME, "q", [0, 1], "after", [])
        assert cache.lookup(ACME, [0, 1]) == "after"
        assert cache.put(cache.get(ACME, "q"), answer())  # the mark from the dump refuses nothing
        later = cache.get(ACME, "later")
        assert cache.invalidate_source("policy") == 1  # and hides no new purge
        assert not cache.put(early, answer())
        assert not cache.put(later, answer())
        execute(server.url, "DELETE FROM askonce.sources")
        assert not cache.get(ACME, "kept").hit
    server.stop(immediate=True)
