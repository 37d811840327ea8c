"""Create the tables, functions and views, from the SQL files beside this one."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None

DROP_EVERYTHING = """DO $$ DECLARE command text; BEGIN
    FOR command IN
        SELECT format('DROP %s IF EXISTS %s CASCADE', what.type, what.identity)
        FROM pg_depend, pg_identify_object(classid, objid, 0) AS what
        WHERE refobjid = 'askonce'::regnamespace AND what.identity <> 'askonce.alembic_version'
            AND what.type IN ('table', 'view', 'function', 'type')
    LOOP
        EXECUTE command;
    END LOOP;
END $$"""


def upgrade() -> None:
    for file in sorted((Path(__file__).parent / revision).glob("*.sql")):
        sql = file.read_text(encoding="utf-8").strip().removesuffix(";")
        op.execute(sql.replace(":", "\\:"))  # SQLAlchemy would read :word as a parameter


def downgrade() -> None:
    op.execute(DROP_EVERYTHING)
