-- Every role gets the rights on the examples and their view that it has on the entries.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'askonce.entries'::regclass AND grantee <> relowner
    LOOP
        EXECUTE format('GRANT %s ON askonce.examples, askonce.learning TO %s',
            granted.privilege_type, granted.role);
    END LOOP;
END $$;
