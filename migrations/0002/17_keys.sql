-- askonce.db.models says what each column is for.

CREATE TABLE askonce.keys (
    id text COLLATE "C" PRIMARY KEY,
    hash bytea NOT NULL UNIQUE,
    namespace text COLLATE "C" NOT NULL,
    only_tenant text COLLATE "C",
    permissions text[] NOT NULL,
    label text,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- Every role that may read the entries may check a key.
DO $$
DECLARE
    role text;
BEGIN
    FOR role IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'askonce.entries'::regclass AND grantee <> relowner AND privilege_type = 'SELECT'
    LOOP
        EXECUTE format('GRANT SELECT ON askonce.keys TO %s', role);
    END LOOP;
END $$;
