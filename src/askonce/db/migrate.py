"""Creating and upgrading the schema through Alembic, for `askonce.upgrade` and `askonce db`.

The revisions are in the `migrations` folder, and `alembic/env.py` runs them.
"""

import io
import threading
import time
from pathlib import Path

from alembic.config import Config
from sqlalchemy import Engine

from alembic import command
from askonce.db.connection import sqlalchemy_engine
from askonce.db.errors import BusyError, translated_errors
from askonce.db.url import Url, given_url, start_local

_HERE = Path(__file__).parent
# A wheel carries both folders inside this package; a checkout has them at its top.
_ROOT = _HERE if (_HERE / "migrations").is_dir() else _HERE.parents[2]

_PATIENCE_S = 600

_alembic = threading.Lock()  # Alembic keeps the running migration in module globals


def upgrade(url: Url | None = None) -> None:
    """Bring the `askonce` schema up to date. Several processes may call this at once."""
    config = _config()
    config.attributes["url"] = url
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            with translated_errors(), _alembic:
                return command.upgrade(config, "head")
        except BusyError:  # it gave way to a transaction that uses a table, and changed nothing
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def upgrade_sql(since: str | None = None) -> str:
    """The SQL that `upgrade` runs on an empty database, or on one at revision `since`."""
    config = _config()
    config.output_buffer = script = io.StringIO()
    with _alembic:
        command.upgrade(config, f"{since}:head" if since else "head", sql=True)
    return script.getvalue()


def engine_for(url: Url | None) -> Engine:
    """The engine that migrations run on."""
    return sqlalchemy_engine(given_url(url) or start_local())


def _config() -> Config:
    config = Config()
    config.set_main_option("path_separator", "newline")
    for option, folder in [("script_location", "alembic"), ("version_locations", "migrations")]:
        config.set_main_option(option, str(_ROOT / folder).replace("%", "%%"))
    return config
