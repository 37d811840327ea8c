-- Every role gets the rights on the new tables that it has on the entries.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'askonce.entries'::regclass AND grantee <> relowner
    LOOP
        EXECUTE format('GRANT %s ON askonce.refreshes, askonce.replacements, askonce.prices, '
            'askonce.savings_by_model, askonce.server_secrets TO %s', granted.privilege_type, granted.role);
        IF granted.privilege_type = 'SELECT' THEN
            EXECUTE format('GRANT SELECT ON askonce.revisions TO %s', granted.role);
        END IF;
    END LOOP;
END $$;
