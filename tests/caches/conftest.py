import pytest

from askonce.backend import purges
from askonce.caches import BlockingCaches, Similarity
from askonce.caches.stores import purge_feed, tiered
from tests.support import WORDS

pytest.register_assert_rewrite("askonce.caches.contract")


@pytest.fixture
def open_caches(url):
    """Opens instances on the test's database. Their L2 matches by shared words, with no model."""
    opened = []

    def open_(**options):
        opened.append(BlockingCaches(**{"url": url, "similarity": Similarity(**WORDS), **options}))
        return opened[-1]

    yield open_
    for caches in opened:
        caches.close()


@pytest.fixture
def caches(open_caches):
    return open_caches()


@pytest.fixture
def long_lease(monkeypatch):
    """For tests of which tier serves, which a pause of the process must not decide."""
    monkeypatch.setattr(purges, "L0_LEASE_S", 600)
    monkeypatch.setattr(purge_feed, "_RENEW_AFTER_S", 600)
    monkeypatch.setattr(tiered, "COPY_LIFE_S", 600)


@pytest.fixture
def counted(sql):
    """Gives one cache's counts as {(outcome, reason): calls}."""

    def read(caches, name):
        caches.flush()
        query = "SELECT outcome, reason, sum(calls) FROM askonce.counters WHERE cache = %s"
        return {(outcome, why): n for outcome, why, n in sql(f"{query} GROUP BY 1, 2", name)}

    return read
