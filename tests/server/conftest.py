from contextlib import ExitStack

import pytest

from tests.server.running import in_thread


@pytest.fixture
def serve(url):
    """Starts a copy of the server on the test's database, with the settings given."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(in_thread(url, **settings))
