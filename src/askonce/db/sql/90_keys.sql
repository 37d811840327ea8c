-- Only the owner of askonce.keys, which is the role that migrates, may create or revoke a key.
--
-- Grants cannot ensure that, since applications' roles are given ALL TABLES and default privileges.
-- Row security could, but it would make pg_dump fail for every role except the owner.
CREATE OR REPLACE FUNCTION askonce.keys_changed() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = TG_RELID);
BEGIN
    IF NOT pg_has_role(owner::oid, 'USAGE') THEN
        RAISE 'Only the role % may create or revoke keys', owner
        USING HINT = 'Use the database URL that you run `askonce db upgrade` with.';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER keys_changed BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON askonce.keys
EXECUTE FUNCTION askonce.keys_changed();
