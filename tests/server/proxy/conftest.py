"""The tests of a module share one server and one provider. Each has a tenant of its own."""

import uuid

import pytest

from tests.integrations.provider import serving
from tests.server.proxy.calls import PROVIDER_KEY
from tests.server.running import in_thread


@pytest.fixture(scope="module")
def shared_provider():
    with serving() as provider:
        yield provider


@pytest.fixture(scope="module")
def proxy(shared_url, shared_provider):
    urls = dict.fromkeys(["openai_url", "anthropic_url"], shared_provider.url)
    keys = dict.fromkeys(["openai_api_key", "anthropic_api_key"], PROVIDER_KEY)
    with in_thread(shared_url, max_body_mb=0.1, **urls, **keys) as running:
        yield running


@pytest.fixture
def provider(shared_provider):
    shared_provider.reset()
    yield shared_provider
    shared_provider.may_finish.set()


@pytest.fixture
def tenant():
    return f"shop-{uuid.uuid4().hex}"


@pytest.fixture
def client(proxy, provider, tenant):
    with proxy.client(proxy.key(tenant)) as client:
        yield client
