"""Every test gets a database of its own, on a real Postgres.

ASKONCE_TEST_POSTGRES picks the major version. ASKONCE_TEST_URL names a scratch database to use
instead, such as a Citus coordinator's: the tests empty it, so run them in one process.
"""

import itertools
import os
import socket

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from askonce import AsyncSemanticCache, SemanticCache, upgrade
from askonce.db.local import LocalServer
from tests.support import Awaited, with_database

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_numbers = itertools.count()


def pytest_runtest_setup(item):
    if item.get_closest_marker("one_node") and os.environ.get("ASKONCE_TEST_URL"):
        pytest.skip("needs a plain Postgres")


@pytest.fixture(autouse=True)
def _no_ambient_database(monkeypatch):
    monkeypatch.delenv("ASKONCE_DATABASE_URL", raising=False)


@pytest.fixture(autouse=True)
def _no_wait_for_a_database_to_wake(monkeypatch):
    monkeypatch.setattr("askonce.db.database.WAKE_S", 0)


@pytest.fixture
def share_everything(monkeypatch):
    """For tests that fill a cache with numbers, which the sharing check takes for identifiers."""
    monkeypatch.setattr("askonce.sharing.SharingCheck.refusal", lambda *_, **__: None)


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def make_server(tmp_path_factory, free_port):
    """Makes a stopped Postgres on a loopback port."""
    major = int(os.environ.get("ASKONCE_TEST_POSTGRES", "18"))
    servers = []

    def make(**settings):
        folder = tmp_path_factory.mktemp("postgres")
        settings = {"fsync": "off", **settings}
        servers.append(LocalServer(folder, major=major, port=free_port(), settings=settings))
        return servers[-1]

    yield make
    for server in servers:
        server.stop(immediate=True)


@pytest.fixture(scope="session")
def server(make_server):
    """The Postgres that tests share. One that stops or freezes a server makes its own."""
    server = make_server()
    server.start()
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE migrated")
    upgrade(with_database(server.url, "migrated"))
    return server


@pytest.fixture
def make_database(server):
    """Makes an empty database, or a copy of a template, and returns its URL."""
    names = []
    with psycopg.connect(server.url, autocommit=True) as admin:

        def make(template="template1"):
            names.append(f"test_{next(_numbers)}")
            admin.execute(f"CREATE DATABASE {names[-1]} TEMPLATE {template} STRATEGY file_copy")
            return with_database(server.url, names[-1])

        yield make
        for name in names:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture
def url(request):
    """A migrated database with nothing in it."""
    if not (given := os.environ.get("ASKONCE_TEST_URL")):
        return request.getfixturevalue("make_database")("migrated")
    upgrade(given)
    with psycopg.connect(given, autocommit=True) as connection:
        connection.execute("SET askonce.own_deletes = true")
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'askonce'"
        for (table,) in connection.execute(f"{tables} AND tablename !~ 'alembic'").fetchall():
            connection.execute(f"DELETE FROM askonce.{table}")
    return given


@pytest.fixture
def sql(url):
    """Runs SQL as an operator would, and returns its rows."""
    with psycopg.connect(url, autocommit=True) as connection:

        def run(query, *parameters):
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

        yield run


@pytest.fixture(params=["sync", "async"])
def api(request):
    return request.param


@pytest.fixture
def open_cache(api, url):
    """Opens caches on the test's database. The test runs once on each API, in blocking style."""
    caches = []

    def open_(*args, **options):
        options.setdefault("url", url)
        if api == "sync":
            caches.append(SemanticCache(*args, **options))
        else:
            caches.append(Awaited(AsyncSemanticCache(*args, **options)))
        return caches[-1]

    yield open_
    for cache in caches:
        cache.close()
