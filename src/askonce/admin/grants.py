"""The rights that an application's role and a read-only role need, for `askonce doctor`."""

from psycopg.sql import SQL, Identifier
from sqlalchemy import Connection, text

from askonce.admin.connection import records
from askonce.errors import SetupError

_READ = ["SELECT"]
_WRITE = ["SELECT", "INSERT", "UPDATE", "DELETE"]

# The default privileges cover the tables that later migrations add.
_GRANTS = """\
GRANT USAGE ON SCHEMA askonce, {pgvector_schema} TO {role};
GRANT {rights} ON ALL TABLES IN SCHEMA askonce TO {role};
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA askonce TO {role};
ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA askonce GRANT {rights} ON TABLES TO {role};
ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA askonce GRANT EXECUTE ON FUNCTIONS TO {role};"""
_KEEP_REVISION = "\nREVOKE INSERT, UPDATE, DELETE ON askonce.alembic_version FROM {role};"

# These read only the catalogs, which a role with no rights at all may do.
_SETUP = """
    SELECT pg_get_userbyid(ours.relowner) AS owner, theirs.nspname AS pgvector_schema
    FROM pg_class AS ours, pg_extension JOIN pg_namespace AS theirs ON theirs.oid = extnamespace
    WHERE ours.relnamespace = to_regnamespace('askonce') AND ours.relname = 'entries'
        AND extname = 'vector'
"""
_MISSING = """
    SELECT 'USAGE on the schema ' || nspname FROM pg_namespace
    WHERE (nspname = 'askonce' OR oid = (
        SELECT extnamespace FROM pg_extension WHERE extname = 'vector'))
        AND NOT has_schema_privilege(:role, oid, 'USAGE')
    UNION ALL
    SELECT privilege || ' on ' || relname
    FROM pg_class, unnest(CAST(:rights AS text[])) AS privilege
    WHERE relnamespace = to_regnamespace('askonce') AND relkind IN ('r', 'v')
        AND (privilege = 'SELECT' OR relkind = 'r' AND relname NOT IN ('alembic_version', 'keys'))
        AND NOT has_table_privilege(:role, oid, privilege)
    UNION ALL
    SELECT 'EXECUTE on ' || proname FROM pg_proc
    WHERE pronamespace = to_regnamespace('askonce')
        AND NOT has_function_privilege(:role, oid, 'EXECUTE')
"""


def grants_sql(connection: Connection, role: str, *, read_only: bool) -> str:
    """The statements that an administrator runs to let `role` use the cache, or only read it."""
    if not (found := records(connection, text(_SETUP))):
        raise SetupError("The database has no askonce schema. Run: askonce db upgrade")
    names = {part: Identifier(name) for part, name in {**found[0], "role": role}.items()}
    script, rights = (_GRANTS, _READ) if read_only else (_GRANTS + _KEEP_REVISION, _WRITE)
    return SQL(script).format(rights=SQL(", ".join(rights)), **names).as_string()


def missing_rights(connection: Connection, role: str, *, read_only: bool) -> list[str]:
    """What `role` still lacks, such as "DELETE on entries"."""
    values = {"role": role, "rights": _READ if read_only else _WRITE}
    return list(connection.scalars(text(_MISSING), values))
