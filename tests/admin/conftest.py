import pytest

from askonce import SemanticCache
from tests.support import WORDS


@pytest.fixture
def cache(url):
    with SemanticCache(url=url, **WORDS) as cache:
        yield cache


@pytest.fixture
def count(sql):
    """Adds calls to the counters, as an instance would have some hours ago."""

    def add(outcome, reason, calls, hours_ago=0, tenant="acme", namespace="default"):
        sql(
            """INSERT INTO askonce.counters VALUES (%s, %s,
                date_trunc('hour', now()) - make_interval(hours => %s),
                'semantic', 'en', 'v1', %s, %s, %s, 0, 0)""",
            *(tenant, namespace, hours_ago, outcome, reason, calls),
        )

    return add
