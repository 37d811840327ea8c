import pytest

from askonce import AsyncSemanticCache, SemanticCache
from tests.integrations.callers import settled
from tests.integrations.provider import serving
from tests.support import ACME, WORDS


@pytest.fixture
def provider():
    with serving() as provider:
        yield provider


@pytest.fixture
async def cache(api, url):
    cache = (SemanticCache if api == "sync" else AsyncSemanticCache)(url=url, **WORDS)
    yield cache
    await settled(cache.close())


@pytest.fixture
async def make_caller(kind, api, cache, provider):
    """Makes callers of the `kind` that the test module names."""
    callers = []

    def make(scope=ACME, cache=cache, **options):
        callers.append(kind(api, cache, scope, **options))
        return callers[-1]

    yield make
    for caller in callers:
        await caller.close()


@pytest.fixture
def caller(make_caller):
    return make_caller()
