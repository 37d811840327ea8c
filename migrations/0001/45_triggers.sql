-- An operator's plain DELETE or TRUNCATE is a purge too, with the same guarantee.

-- A foreign key alone would delete the link and keep the entry.
CREATE FUNCTION askonce.source_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.purge_source(OLD.namespace, OLD.source_id, OLD.tenant);
    RETURN OLD;
END $$;
CREATE TRIGGER source_deleted BEFORE DELETE ON askonce.sources FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.source_deleted();

CREATE FUNCTION askonce.entry_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    scope bigint := askonce.scope_mark_key(OLD.namespace, OLD.tenant, OLD.language, OLD.prompt_version);
BEGIN
    PERFORM FROM askonce.marks WHERE key = scope AND marked_by = pg_current_xact_id();
    IF NOT FOUND THEN
        PERFORM askonce.mark(OLD.namespace, OLD.tenant, ARRAY[scope]);
        PERFORM askonce.log_purge(
            OLD.namespace, OLD.tenant, 'delete', OLD.language || ' / ' || OLD.prompt_version, 0);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER entry_deleted AFTER DELETE ON askonce.entries FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.entry_deleted();

-- Truncating the sources or the entries cascades to the links. An entry that lost its links could
-- never be purged by source, so they all go.
CREATE FUNCTION askonce.links_truncated() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.purge_scope(namespace)
    FROM unnest(ARRAY(SELECT DISTINCT namespace FROM askonce.entries)) AS namespace;
    RETURN NULL;
END $$;
CREATE TRIGGER links_truncated BEFORE TRUNCATE ON askonce.entry_sources
EXECUTE FUNCTION askonce.links_truncated();
