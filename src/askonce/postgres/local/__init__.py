"""A real Postgres with pgvector on this machine, for those who have no database yet."""

from askonce.postgres.local.programs import available, install
from askonce.postgres.local.server import LocalServer

__all__ = ["LocalServer", "available", "install"]
