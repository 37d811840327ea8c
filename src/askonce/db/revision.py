"""Whether this release can use a database's schema. Every new connection checks that.

A release knows the migrations up to `REVISION`. It can also use a newer schema, if that schema says
so in the table `revisions`. That is what lets old and new workers run side by side in a deploy.
"""

from sqlalchemy import Connection, column, select, table

from askonce.db.models import SCHEMA, Revision
from askonce.db.statement import Statement
from askonce.errors import SetupError

REVISION = "0002"

_alembic_version = table("alembic_version", column("version_num"), schema=SCHEMA).c.version_num

CURRENT = Statement(select(_alembic_version))
OLDEST_USABLE_BY = Statement(
    select(Revision.oldest_usable_by).where(Revision.revision == _alembic_version)
)


class SchemaBehindError(SetupError):
    """The schema is missing, or older than this release needs."""


def check_revision(found: str | None, oldest_usable_by: str | None = None) -> None:
    """Raise unless this release can use a schema at the revision `found`."""
    if found is None or found < REVISION:
        state = "has no askonce schema" if found is None else f"is at askonce revision {found}"
        raise SchemaBehindError(f"The database {state}. Run: askonce db upgrade")
    if (oldest_usable_by or found) > REVISION:
        raise SetupError(
            f"A newer askonce ran `askonce db upgrade` on this database: its schema is at revision "
            f"{found}, and this release knows {REVISION}. Install that release here too."
        )


def is_ahead(connection: Connection, found: str | None) -> bool:
    """Whether a newer release has migrated the database. Raises if this one cannot use it."""
    if found is None or found <= REVISION:
        return False
    check_revision(found, connection.scalar(OLDEST_USABLE_BY.query))
    return True
