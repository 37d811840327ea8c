"""A real Postgres with pgvector on this machine, for those who have no database yet.

`db/url.py` starts it when no URL is set, and `askonce db` manages it. Start with `server.py`.
"""

from askonce.db.local.programs import available, install
from askonce.db.local.server import LocalServer

__all__ = ["LocalServer", "available", "install"]
