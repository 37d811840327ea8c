"""Add refreshes, replacements and outdated hashes, and record which releases can use the schema."""

from pathlib import Path

from alembic import context, op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for file in sorted((Path(__file__).parent / revision).glob("*.sql")):
        sql = file.read_text(encoding="utf-8").strip().removesuffix(";")
        op.execute(sql.replace(":", "\\:"))  # SQLAlchemy would read :word as a parameter


def downgrade() -> None:
    """Going down to the base works, since revision 0001 then drops everything."""
    if context.get_revision_argument() is not None:
        raise NotImplementedError("revision 0002 cannot be undone: restore a dump from before it")
