"""Runs askonce's migrations, in its own schema and with its own version table."""

from sqlalchemy import Connection

from alembic import context
from askonce.db.migrate import engine_for
from askonce.db.models import Model, is_ours
from askonce.db.revision import is_ahead

# The lock makes a second upgrade wait for the first. An administrator may have created the
# schema for a role that cannot, and IF NOT EXISTS would still ask for that right.
PREPARE = """DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('askonce'), hashtext('upgrade'));
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'askonce') THEN
        CREATE SCHEMA askonce;
    END IF;
    -- A role named askonce would have our schema as its default, and put pgvector in it.
    SET LOCAL search_path = public;
    -- While an upgrade waits to change a table, every lookup waits behind it. So it gives up soon.
    SET LOCAL lock_timeout = '900ms';
EXCEPTION WHEN insufficient_privilege THEN
    RAISE 'this role may not create the askonce schema' USING HINT = format(
        'Have an administrator run: CREATE SCHEMA askonce AUTHORIZATION %I;', current_user);
END $$"""


def migrate(connection: Connection | None) -> None:
    context.configure(
        connection=connection,
        dialect_name="postgresql",
        dialect_opts={"paramstyle": "named"},
        target_metadata=Model.metadata,
        version_table_schema="askonce",
        include_schemas=True,
        include_name=is_ours,
    )
    migration = context.get_context()
    with context.begin_transaction():
        context.execute("SET LOCAL statement_timeout = 0")
        context.execute(PREPARE)
        if connection is None or not is_ahead(connection, migration.get_current_revision()):
            context.run_migrations()


if context.is_offline_mode():
    migrate(None)
else:
    with engine_for(context.config.attributes.get("url")).connect() as connection:
        migrate(connection)
