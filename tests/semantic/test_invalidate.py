import psycopg
import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from askonce import AsyncSemanticCache, SemanticCache
from tests.support import ACME, GLOBEX, WORDS, answer

ACME_V2 = ("acme", "en", "v2")
ACME_DE = ("acme", "de", "v1")


@pytest.fixture
def cache(open_cache):
    return open_cache(**WORDS)


@pytest.fixture
def filled(cache, open_cache):
    cache.warm(ACME, {"both": answer("a", ["a", "b"]), "only a": answer("a", ["a"])})
    cache.warm(ACME, {"uncited": answer("I don't know", [])})
    for scope, question in [(ACME_V2, "v2"), (ACME_DE, "german"), (GLOBEX, "globex")]:
        cache.warm(scope, {question: answer("a", ["b"])})
    open_cache(namespace="other", **WORDS).warm(ACME, {"elsewhere": answer("a", ["a", "b"])})
    return {"both", "only a", "uncited", "v2", "german", "globex", "elsewhere"}


def questions(sql):
    return {question for (question,) in sql("SELECT question FROM askonce.entries")}


def skips(cache, sql):
    cache.flush()
    return dict(sql("SELECT reason, calls FROM askonce.counters WHERE outcome = 'skipped'"))


ALL_OF_ACME = {"both", "only a", "uncited", "v2", "german"}
PURGES = [
    ("invalidate_source", ["b"], {}, {"both", "v2", "german", "globex"}),
    ("invalidate_source", ["b"], {"tenant": "acme"}, {"both", "v2", "german"}),
    ("invalidate_sources", [["a", "b"]], {"tenant": "acme"}, ALL_OF_ACME - {"uncited"}),
    ("invalidate_scope", [ACME], {}, {"both", "only a", "uncited"}),
    ("invalidate_prompt_version", ["v1"], {}, ALL_OF_ACME - {"v2"} | {"globex"}),
    ("invalidate_prompt_version", ["v1"], {"tenant": "acme"}, ALL_OF_ACME - {"v2"}),
    ("invalidate_tenant", ["acme"], {}, ALL_OF_ACME),
    ("erase_tenant", ["acme"], {}, ALL_OF_ACME),
    ("sync_sources", [{"a": "1", "b": "1"}], {"tenant": "acme"}, ALL_OF_ACME),
    ("invalidate_all", [], {}, ALL_OF_ACME | {"globex"}),
]


@pytest.mark.parametrize(("method", "args", "options", "gone"), PURGES)
def test_a_purge_counts_removes_and_refuses_what_was_on_its_way(
    cache, filled, sql, method, args, options, gone
):
    purge = getattr(cache, method)
    early, unharmed = cache.get(ACME, "new"), cache.get(ACME, "unharmed")
    assert purge(*args, **options, dry_run=True) == len(gone)
    assert questions(sql) == filled
    assert cache.put(unharmed, answer("a", ["b"]))

    assert purge(*args, **options) == len(gone) + 1
    assert questions(sql) == filled - gone
    assert not cache.put(early, answer("a", ["b"]))
    assert cache.put(cache.get(ACME, "new"), answer("a", ["b"]))


def test_one_entry_can_be_purged(cache, filled, sql):
    entry_id = cache.get(ACME, "both").entry_id
    early = cache.get(ACME, "both", refresh=True)
    assert cache.invalidate_entry(entry_id, tenant="globex") == 0
    assert cache.invalidate_entry(entry_id, tenant="acme", dry_run=True) == 1
    assert cache.invalidate_entry(entry_id, tenant="acme") == 1
    assert questions(sql) == filled - {"both"}
    assert not cache.put(early, answer())


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM askonce.sources WHERE source_id = 'a'",
        "SELECT askonce.purge_source('default', 'a')",
        pytest.param(
            "DELETE FROM askonce.entries WHERE 'a' = ANY (sources)", marks=pytest.mark.one_node
        ),
        pytest.param("TRUNCATE askonce.sources CASCADE", marks=pytest.mark.one_node),
        pytest.param("TRUNCATE askonce.entries CASCADE", marks=pytest.mark.one_node),
    ],
)
def test_an_operators_sql_is_a_purge_too(cache, filled, sql, statement):
    early = cache.get(ACME, "new")
    sql(statement)
    assert not questions(sql) & {"both", "only a"}
    assert (
        sql("SELECT * FROM askonce.entry_sources WHERE (namespace, source_id) = ('default', 'a')")
        == []
    )
    assert not cache.put(early, answer("a", ["a"]))


def test_ask_refuses_an_answer_whose_unseen_source_was_purged_meanwhile(cache, url, sql):
    def generate(_):
        here = "datname = current_database() AND backend_type = 'client backend'"
        assert sql(f"SELECT * FROM pg_stat_activity WHERE {here} AND state ~ 'in trans'") == []
        with SemanticCache(url=url) as elsewhere:
            elsewhere.invalidate_source("never seen")
        return answer("stale", ["known", "never seen"])

    assert cache.ask(ACME, "q", generate).answer == "stale"
    assert not cache.get(ACME, "q").hit
    assert skips(cache, sql) == {"purged_since_miss": 1}


def test_an_unrelated_purge_refuses_nothing(cache, open_cache):
    miss = cache.get(ACME, "q")
    cache.invalidate_source("other")
    cache.invalidate_source("policy", tenant="globex")
    cache.invalidate_scope(ACME_DE)
    cache.invalidate_prompt_version("v2")
    cache.erase_tenant("globex")
    open_cache(namespace="other").invalidate_all()
    cache.sweep()
    assert cache.put(miss, answer("a", ["policy"]))


def test_a_miss_older_than_the_marks_is_refused(cache, sql):
    miss = cache.get(ACME, "q")
    snapshot = miss._miss.snapshot
    miss._miss.snapshot = snapshot._replace(database_time=snapshot.database_time - 3601)
    assert not cache.put(miss, answer())
    assert skips(cache, sql) == {"miss_too_old": 1}


@pytest.mark.parametrize("commit", [True, False])
def test_a_purge_ends_with_the_applications_transaction(cache, url, sql, commit):
    cache.warm(ACME, {"q": answer("old")})
    with psycopg.connect(url, row_factory=psycopg.rows.dict_row) as connection:
        assert cache.invalidate_source("policy", connection=connection) == 1
        assert cache.get(ACME, "q").answer == "old"
        during = cache.get(ACME, "new")  # its generator still reads the old document
        for _ in range(5):
            assert not cache.put(during, answer())
        assert cache.put(cache.get(ACME, "unrelated"), answer("a", ["other"]))
        connection.commit() if commit else connection.rollback()
    assert cache.get(ACME, "q").hit is not commit
    assert cache.put(during, answer()) is not commit
    assert skips(cache, sql)["purge_in_progress"] == 5


def test_a_purge_joins_sqlalchemy(url):
    engine = sa.create_engine(url.replace("://", "+psycopg://"), poolclass=sa.NullPool)
    with SemanticCache(url=url, **WORDS) as cache:
        cache.warm(ACME, {"q": answer()})
        with Session(engine) as session:
            assert cache.sync_sources({"policy": "2"}, tenant="acme", connection=session) == 1
        assert cache.get(ACME, "q").hit
        with engine.begin() as connection:
            assert cache.invalidate_source("policy", connection=connection) == 1
        assert not cache.get(ACME, "q").hit
        with pytest.raises(ValueError, match="connection must be"):
            cache.invalidate_source("policy", connection=engine)


async def test_a_purge_joins_async_transactions(url):
    engine = create_async_engine(url.replace("://", "+psycopg://"), poolclass=sa.NullPool)
    async with AsyncSemanticCache(url=url, **WORDS) as cache:
        await cache.warm(ACME, {"q": answer()})
        async with AsyncSession(engine) as session:
            assert await cache.invalidate_scope(ACME, connection=session) == 1
        async with await psycopg.AsyncConnection.connect(url) as connection:
            assert await cache.invalidate_scope(ACME, connection=connection) == 1
        assert not (await cache.get(ACME, "q")).hit


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_purge_raises_under_an_older_snapshot(cache, filled, url, level):
    with psycopg.connect(url) as connection:
        for purge in [
            lambda: cache.invalidate_source("a", connection=connection),
            lambda: connection.execute("DELETE FROM askonce.sources"),
        ]:
            connection.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
            with pytest.raises(psycopg.Error, match="READ COMMITTED"):
                purge()
            connection.rollback()


def test_a_purge_commits_durably_whatever_the_session_says(cache, url):
    with psycopg.connect(url, options="-c synchronous_commit=off") as connection:
        cache.invalidate_source("a", connection=connection)
        assert connection.execute("SHOW synchronous_commit").fetchone() == ("on",)


@pytest.mark.one_node
def test_a_trigger_purges_a_bulk_edit_without_running_out_of_locks(cache, url):
    cache.warm(ACME, {"q": answer("a", ["doc 7"])})
    with psycopg.connect(url) as connection:
        connection.execute("""
            CREATE TEMP TABLE documents (tenant, id, body) AS
                SELECT 'acme', 'doc ' || n, '' FROM generate_series(1, 600) AS n;
            CREATE FUNCTION pg_temp.edited() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                PERFORM askonce.purge_source('default', OLD.id, OLD.tenant); RETURN NULL; END $$;
            CREATE TRIGGER edited AFTER UPDATE OR DELETE ON documents
                FOR EACH ROW EXECUTE FUNCTION pg_temp.edited();
            UPDATE documents SET body = 'new'""")
        held = (
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        )
        assert connection.execute(held).fetchone()[0] < 300
        during = cache.get(ACME, "new")
        assert not cache.put(during, answer("a", ["doc 599"]))
    assert not cache.put(during, answer("a", ["doc 599"]))
    assert not cache.get(ACME, "q").hit


def test_erasing_a_tenant_leaves_its_name_in_no_table(open_cache, cache, sql):
    cache.sync_sources({"policy": "1"}, tenant="acme")
    cache.warm(ACME, {"a b c d e": answer()})
    cache.report_wrong(cache.get(ACME, "a b c d e f"))
    cache.apply_setting("acme", (0.8, 0.5))
    open_cache(sample_rate=1, **WORDS).ask(ACME, "a b c d e", lambda _: answer())
    cache.flush()
    unflushed = open_cache(**WORDS)
    unflushed.get(ACME, "a b c d e g")
    assert cache.erase_tenant("acme") == 1
    unflushed.flush()
    for (table,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'askonce'"):
        assert "acme" not in str(sql(f"SELECT * FROM askonce.{table}")), table


def test_sync_purges_only_what_changed(cache, sql):
    def sync(**hashes):
        return cache.sync_sources(hashes, tenant="acme")

    def fill():
        cache.warm(ACME, {id: answer("a", [id]) for id in "abc"} | {"uncited": answer("a", [])})

    sync(a="1", b="1", c="1")
    fill()
    on_its_way = cache.get(ACME, "later")
    assert sync(a="1", b="1", c="1") == 0
    assert sync(a="2", b="1") == 2
    assert questions(sql) == {"b", "uncited"}
    assert sync(a="2", b="1", d="1") == 1
    assert questions(sql) == {"b"}
    assert not cache.put(on_its_way, answer("a", []))
    assert cache.put(on_its_way, answer("a", ["b"]))
    with pytest.raises(ValueError, match="content hash"):
        cache.sync_sources(["a"], tenant="acme")


def test_a_lagging_index_cannot_refill_the_old_answer(cache):
    cache.sync_sources({"page": "1", "gone": "1"}, tenant="acme")
    cache.sync_sources({"page": "2"}, tenant="acme")
    cache.sweep()
    for cited, stored in [({"page": "1"}, False), ({"gone": "1"}, False), ({"page": "2"}, True)]:
        assert cache.store(ACME, "q", [1], "a", cited) is stored
        assert cache.put(cache.get(ACME, str(cited), refresh=True), answer("a", cited)) is stored
    assert cache.store(GLOBEX, "q", [1], "a", {"page": "1"})
    cache.sync_sources({"page": "2", "gone": "1"}, tenant="acme")
    assert cache.store(ACME, "q", [1], "a", {"gone": "1"})
