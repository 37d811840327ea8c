-- askonce.db.models says what each table and column is for.

ALTER TABLE askonce.paraphrases ADD is_repeat boolean NOT NULL DEFAULT false;

CREATE INDEX wrong_pairs_by_time ON askonce.wrong_pairs (namespace, tenant, reported_at)
WHERE namespace IS NOT NULL;

CREATE TABLE askonce.distinct_terms (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    terms text[] NOT NULL,
    terms_hash bigint NOT NULL GENERATED ALWAYS AS (hash_array_extended(terms, 0)) STORED,
    PRIMARY KEY (tenant, namespace)
);

-- Every role gets the rights on the new table that it has on the entries.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'askonce.entries'::regclass AND grantee <> relowner
    LOOP
        EXECUTE format('GRANT %s ON askonce.distinct_terms TO %s', granted.privilege_type, granted.role);
    END LOOP;
END $$;
