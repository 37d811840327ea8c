-- These triggers make an operator's plain DELETE or TRUNCATE a purge, with the same guarantee.
-- Citus allows no triggers on a sharded table, so `askonce db distribute` drops them there.

-- A foreign key alone would delete the link and keep the entry.
CREATE OR REPLACE FUNCTION askonce.source_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.remove_citing(OLD.namespace, ARRAY[OLD.source_id], OLD.tenant, false);
    RETURN OLD;
END $$;
CREATE OR REPLACE TRIGGER source_deleted BEFORE DELETE ON askonce.sources FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.source_deleted();

-- A source has no row until an answer that cites it is stored, so a DELETE can miss one that it
-- means. We cannot see its WHERE clause, and so assume that it means every source it cannot see:
-- answers on their way that cite one are refused, and any that got in while it began are removed.
CREATE OR REPLACE FUNCTION askonce.purge_unseen_sources(seen pg_snapshot) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(askonce.source_deletes_key());
    PERFORM askonce.mark('', NULL, ARRAY[askonce.source_deletes_key()]);
    PERFORM askonce.remove_citing(namespace, ARRAY[source_id], tenant, false) FROM askonce.sources
    WHERE created_by >= pg_snapshot_xmin(seen) AND NOT pg_visible_in_snapshot(created_by, seen)
        AND pg_visible_in_snapshot(created_by, pg_current_snapshot());
END $$;

-- Being STABLE, this function runs under the DELETE's own snapshot.
CREATE OR REPLACE FUNCTION askonce.sources_deleting() RETURNS trigger LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM askonce.purge_unseen_sources(pg_current_snapshot());
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER sources_deleting BEFORE DELETE OR TRUNCATE ON askonce.sources
FOR EACH STATEMENT WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.sources_deleting();

CREATE OR REPLACE FUNCTION askonce.entry_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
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
CREATE OR REPLACE TRIGGER entry_deleted AFTER DELETE ON askonce.entries FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.entry_deleted();

-- Truncating the sources or the entries cascades to the links. An entry that lost its links could
-- never be purged by source, so they all go.
CREATE OR REPLACE FUNCTION askonce.links_truncated() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    emptied text;
BEGIN
    FOREACH emptied IN ARRAY ARRAY(SELECT DISTINCT namespace FROM askonce.entries) LOOP
        PERFORM askonce.mark(emptied, NULL, ARRAY[askonce.mark_key('all', emptied, NULL)]);
        PERFORM askonce.log_purge(emptied, NULL, 'scope', '* / *',
            askonce.remove_rows('askonce.entries', 'kind = ''semantic''', emptied, NULL, false));
    END LOOP;
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER links_truncated BEFORE TRUNCATE ON askonce.entry_sources
EXECUTE FUNCTION askonce.links_truncated();

CREATE OR REPLACE FUNCTION askonce.corpus_version_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.retire_corpus_versions(OLD.namespace, OLD.tenant);
    RETURN OLD;
END $$;
CREATE OR REPLACE TRIGGER corpus_version_deleted BEFORE DELETE ON askonce.corpus_versions FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.corpus_version_deleted();

-- Processes learn of a DELETE on the three caches from the purge log, which gets a row a tenant.
CREATE OR REPLACE FUNCTION askonce.log_cached_delete(namespace text, tenant text, cache_table text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    logged bigint := askonce.mark_key('deleted', namespace, tenant, cache_table);
BEGIN
    PERFORM FROM askonce.marks WHERE key = logged AND marked_by = pg_current_xact_id();
    IF NOT FOUND THEN
        PERFORM askonce.mark(namespace, tenant, ARRAY[logged, askonce.mark_key('all', namespace, tenant)]);
        PERFORM askonce.log_purge(namespace, tenant, 'delete', cache_table, 0);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION askonce.cached_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        PERFORM askonce.log_cached_delete(OLD.namespace, OLD.tenant, TG_TABLE_NAME);
    ELSE
        EXECUTE format(
            'SELECT askonce.log_cached_delete(namespace, NULL, $1)
            FROM unnest(ARRAY(SELECT DISTINCT namespace FROM %s)) AS namespace', TG_RELID::regclass)
        USING TG_TABLE_NAME::text;
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER cached_deleted AFTER DELETE ON askonce.embeddings FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.cached_deleted();
CREATE OR REPLACE TRIGGER cached_truncated BEFORE TRUNCATE ON askonce.embeddings
EXECUTE FUNCTION askonce.cached_deleted();
CREATE OR REPLACE TRIGGER cached_deleted AFTER DELETE ON askonce.retrievals FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.cached_deleted();
CREATE OR REPLACE TRIGGER cached_truncated BEFORE TRUNCATE ON askonce.retrievals
EXECUTE FUNCTION askonce.cached_deleted();
CREATE OR REPLACE TRIGGER cached_deleted AFTER DELETE ON askonce.answers FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.cached_deleted();
CREATE OR REPLACE TRIGGER cached_truncated BEFORE TRUNCATE ON askonce.answers
EXECUTE FUNCTION askonce.cached_deleted();
