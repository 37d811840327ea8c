"""A real Postgres with pgvector on this machine, for those who have no database yet."""

from askonce.db.local.programs import available, install
from askonce.db.local.server import LocalServer

__all__ = ["LocalServer", "available", "install"]
