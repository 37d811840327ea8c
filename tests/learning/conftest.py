import random

import psycopg
import pytest

from askonce import SemanticCache
from tests.learning.world import LEARNING, ask_all, questions

_TABLES = ["sources", "entries", "entry_sources", "examples"]
_trained = {}


@pytest.fixture(autouse=True)
def _repeatable(monkeypatch, share_everything):
    monkeypatch.setattr("askonce.semantic.learning.learner.Random", lambda: random.Random(0))


@pytest.fixture
def no_audits(monkeypatch):
    monkeypatch.setattr("askonce.semantic.learning.audits.AUDIT_RATE", 1e-9)


@pytest.fixture
def generous(url, open_cache, request):
    """Opens caches on a scope that has learned to be generous, and audits nothing.

    The first test trains it, and the others get a copy of its rows.
    """
    with psycopg.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        if _trained:
            for table, rows in _trained.items():
                with cursor.copy(f"COPY askonce.{table} FROM STDIN") as copy:
                    copy.write(rows)
        else:
            with SemanticCache(url=url, **LEARNING) as cache:
                ask_all(cache, questions(160))
            for table in _TABLES:
                with cursor.copy(f"COPY askonce.{table} TO STDOUT") as copy:
                    _trained[table] = b"".join(copy)
    request.getfixturevalue("no_audits")
    return lambda **options: open_cache(**LEARNING | options)
