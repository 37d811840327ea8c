import os
import secrets
from contextlib import ExitStack

import pytest

from askonce import upgrade
from tests.server.copies import Copies
from tests.server.running import in_thread
from tests.support import execute, with_database


@pytest.fixture
def serve(url):
    """Starts a copy of the server on the test's database, with the settings given."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(in_thread(url, **settings))


@pytest.fixture(scope="module")
def shared_url(request):
    """A database that a module's tests share."""
    if url := os.environ.get("ASKONCE_TEST_URL"):
        upgrade(url)
    else:
        postgres, name = request.getfixturevalue("server"), f"shared_{secrets.token_hex(4)}"
        execute(postgres.url, f"CREATE DATABASE {name} TEMPLATE migrated STRATEGY file_copy")
        url = with_database(postgres.url, name)
    return url


@pytest.fixture(scope="module")
def two_servers(shared_url):
    with (
        in_thread(shared_url, max_connections=2) as first,
        in_thread(shared_url, max_connections=2) as second,
    ):
        yield first, second


@pytest.fixture
def copies(two_servers):
    """Two copies that a module's tests share. Each test has a namespace of its own on them."""
    with Copies(*two_servers, namespace=secrets.token_hex(4)) as copies:
        yield copies
