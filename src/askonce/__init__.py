"""A semantic answer cache for LLM and RAG applications, on Postgres and pgvector.

Most applications start with `SemanticCache`. The embedding, retrieval and answer caches are in
`askonce.caches`. docs/architecture.md shows the way through the source.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from askonce.costs import Cost
from askonce.errors import AskonceError, SetupError, UnavailableError
from askonce.results import Answer, Candidate, Reason, Result
from askonce.scope import Scope, make_scope

if TYPE_CHECKING:
    from askonce.db.migrate import upgrade
    from askonce.semantic.cache import AsyncSemanticCache, SemanticCache

if not hasattr(os, "register_at_fork"):
    raise ImportError("askonce does not support Windows. Run it under WSL or in a Linux container.")

__all__ = [
    "Answer",
    "AskonceError",
    "AsyncSemanticCache",
    "Candidate",
    "Cost",
    "Reason",
    "Result",
    "Scope",
    "SemanticCache",
    "SetupError",
    "UnavailableError",
    "make_scope",
    "upgrade",
]

# These load numpy, psycopg or Alembic, which `askonce --help` should not wait for.
_LOADED_ON_USE = {
    "AsyncSemanticCache": "askonce.semantic.cache",
    "SemanticCache": "askonce.semantic.cache",
    "upgrade": "askonce.db.migrate",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'askonce' has no attribute {name!r}")
        return getattr(import_module(_LOADED_ON_USE[name]), name)
