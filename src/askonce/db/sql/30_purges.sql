-- The semantic cache's purges. backend/purges.py calls them, and so can operators and triggers.
-- Each returns how many entries it removed, or would remove in a dry run.
--
-- They are planned afresh for their arguments, since one tenant may hold ten entries and the next a
-- million. Those that can remove many rows use EXECUTE for that. force_custom_plan would also plan
-- the foreign keys' cascades afresh for every row, which takes several times as long as the delete.

CREATE OR REPLACE FUNCTION askonce.log_purge(namespace text, tenant text, kind text, target text, entries bigint)
RETURNS bigint LANGUAGE sql AS $$
    SELECT askonce.own_deletes(false);
    INSERT INTO askonce.purges (namespace, tenant, kind, target, entries)
    VALUES (namespace, tenant, kind, left(target, 2000), entries) RETURNING entries
$$;

-- Remove the entries that cite these sources, and leave the sources' own rows alone.
CREATE OR REPLACE FUNCTION askonce.remove_citing(
    namespace text, source_ids text[], tenant text, dry_run boolean
) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = auto SET enable_seqscan = off SET jit = off AS $$
DECLARE
    citing text := 'askonce.entry_sources AS link
        WHERE link.source_id = ANY ($1) AND link.namespace = $2 AND ($3 IS NULL OR link.tenant = $3)';
    removed bigint;
BEGIN
    IF source_ids IS NULL OR array_position(source_ids, NULL) IS NOT NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a source id must not be NULL';
    ELSIF dry_run THEN
        EXECUTE format(
            'SELECT count(*) FROM (SELECT DISTINCT tenant, scope_key, entry_id FROM %s) AS found', citing)
        INTO removed USING source_ids, namespace, tenant;
        RETURN removed;
    END IF;
    PERFORM askonce.mark(namespace, tenant, ARRAY(
        SELECT askonce.mark_key('source', namespace, tenant, id) FROM unnest(source_ids) AS id));
    PERFORM askonce.own_deletes(true);
    EXECUTE format('DELETE FROM askonce.entries AS entry USING %s
        AND (entry.tenant, entry.scope_key, entry.id) = (link.tenant, link.scope_key, link.entry_id)',
        citing) USING source_ids, namespace, tenant;
    GET DIAGNOSTICS removed = ROW_COUNT;
    RETURN askonce.log_purge(
        namespace, tenant, 'source', array_to_string(source_ids[1:100], ', '), removed);
END $$;

CREATE OR REPLACE FUNCTION askonce.purge_sources(
    namespace text, source_ids text[], tenant text DEFAULT NULL, dry_run boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    removed bigint := askonce.remove_citing(namespace, source_ids, tenant, dry_run);
BEGIN
    -- These sources have changed, so the hash that the last sync gave each is now an old one.
    IF NOT dry_run THEN
        UPDATE askonce.sources AS source SET hash_outdated = true
        WHERE source.source_id = ANY (source_ids) AND source.namespace = namespace
            AND (tenant IS NULL OR source.tenant = tenant)
            AND source.content_hash IS NOT NULL AND NOT source.hash_outdated;
    END IF;
    RETURN removed;
END $$;
COMMENT ON FUNCTION askonce.purge_sources IS
    'Remove every entry built from any of these sources, in one tenant or in all.';

CREATE OR REPLACE FUNCTION askonce.purge_source(
    namespace text, source_id text, tenant text DEFAULT NULL, dry_run boolean DEFAULT false
) RETURNS bigint LANGUAGE sql
RETURN askonce.purge_sources(namespace, ARRAY[source_id], tenant, dry_run);
COMMENT ON FUNCTION askonce.purge_source IS
    'Remove every entry built from this source, in one tenant or in all.';

-- The key that a purge of these parts of a scope marks. A NULL part stands for all.
CREATE OR REPLACE FUNCTION askonce.scope_mark_key(namespace text, tenant text, language text, prompt_version text)
RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN prompt_version IS NULL THEN askonce.mark_key('all', namespace, tenant)
    WHEN tenant IS NULL OR language IS NULL
        THEN askonce.mark_key('prompt', namespace, tenant, prompt_version)
    ELSE askonce.mark_key('scope', namespace, tenant, language || chr(1) || prompt_version)
END;

-- Delete from a table the rows of a namespace, or of one tenant, that meet a further condition.
CREATE OR REPLACE FUNCTION askonce.remove_rows(
    cache_table regclass, condition text, namespace text, tenant text, dry_run boolean
) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = auto SET enable_seqscan = off SET jit = off AS $$
DECLARE
    matching text := format(
        '%s WHERE namespace = $1 AND ($2 IS NULL OR tenant = $2) AND %s', cache_table, condition);
    removed bigint;
BEGIN
    IF dry_run THEN
        EXECUTE 'SELECT count(*) FROM ' || matching INTO removed USING namespace, tenant;
    ELSE
        PERFORM askonce.own_deletes(true);
        EXECUTE 'DELETE FROM ' || matching USING namespace, tenant;
        GET DIAGNOSTICS removed = ROW_COUNT;
    END IF;
    RETURN removed;
END $$;

CREATE OR REPLACE FUNCTION askonce.purge_scope(
    namespace text, tenant text DEFAULT NULL, language text DEFAULT NULL,
    prompt_version text DEFAULT NULL, dry_run boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    in_scope text := concat_ws(' AND ', 'kind = ''semantic''',
        'language = ' || quote_literal(language), 'prompt_version = ' || quote_literal(prompt_version));
    removed bigint;
BEGIN
    IF NOT dry_run THEN
        PERFORM askonce.mark(
            namespace, tenant, ARRAY[askonce.scope_mark_key(namespace, tenant, language, prompt_version)]);
    END IF;
    removed := askonce.remove_rows('askonce.entries', in_scope, namespace, tenant, dry_run);
    -- A whole tenant or namespace also loses its retrievals and answers. Embeddings cannot go stale.
    IF language IS NULL AND prompt_version IS NULL THEN
        IF NOT dry_run THEN
            PERFORM askonce.hold_until_finished();
            PERFORM askonce.remove_rows('askonce.entries', 'kind <> ''semantic''', namespace, tenant, false);
        END IF;
        removed := removed + askonce.remove_rows('askonce.retrievals', 'true', namespace, tenant, dry_run)
            + askonce.remove_rows('askonce.answers', 'true', namespace, tenant, dry_run);
    END IF;
    IF dry_run THEN
        RETURN removed;
    END IF;
    RETURN askonce.log_purge(namespace, tenant, 'scope',
        concat_ws(' / ', coalesce(language, '*'), coalesce(prompt_version, '*')), removed);
END $$;
COMMENT ON FUNCTION askonce.purge_scope IS
    'Remove the entries that match every part given. A whole tenant or namespace also loses its retrievals and answers.';

CREATE OR REPLACE FUNCTION askonce.purge_entry(
    namespace text, tenant text, entry_id bigint, dry_run boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    found_entry record;
    ids bigint[];
    gone record;
    removed bigint := 0;
BEGIN
    SELECT entry.scope_key, entry.language, entry.prompt_version INTO found_entry
    FROM askonce.entries AS entry
    WHERE entry.tenant = tenant AND entry.id = entry_id AND entry.namespace = namespace;
    IF NOT FOUND THEN
        RETURN 0;
    ELSIF NOT dry_run THEN
        PERFORM askonce.mark(namespace, tenant, ARRAY[
            askonce.scope_mark_key(namespace, tenant, found_entry.language, found_entry.prompt_version)]);
    END IF;
    -- The other entries of its learned group give the same answer, and would serve its question.
    SELECT entry_id || array_agg(other.id) INTO ids
    FROM askonce.examples AS own JOIN askonce.examples AS other
        ON other.tenant = own.tenant AND other.scope_key = own.scope_key AND other.group_id = own.group_id
    WHERE own.tenant = tenant AND own.scope_key = found_entry.scope_key AND own.id = entry_id;
    IF dry_run THEN
        SELECT count(*) INTO removed FROM askonce.entries AS entry
        WHERE entry.tenant = tenant AND entry.scope_key = found_entry.scope_key AND entry.id = ANY (ids);
        RETURN removed;
    END IF;
    PERFORM askonce.own_deletes(true);
    FOR gone IN
        DELETE FROM askonce.entries AS entry
        WHERE entry.tenant = tenant AND entry.scope_key = found_entry.scope_key AND entry.id = ANY (ids)
        RETURNING entry.id, entry.question_key
    LOOP
        -- An import knows an entry by its question's key, since it gets a new id each time.
        removed := removed
            + askonce.log_purge(namespace, tenant, 'entry', gone.id || ' / ' || gone.question_key, 1);
    END LOOP;
    DELETE FROM askonce.examples AS example
    WHERE example.tenant = tenant AND example.scope_key = found_entry.scope_key AND example.id = entry_id;
    PERFORM askonce.own_deletes(false);
    RETURN removed;
END $$;
COMMENT ON FUNCTION askonce.purge_entry IS 'Remove one entry, and the others of its learned group.';

CREATE OR REPLACE FUNCTION askonce.erase_tenant(namespace text, tenant text, dry_run boolean DEFAULT false)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    removed bigint;
    naming regclass;
BEGIN
    IF tenant IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'erase_tenant needs a tenant';
    END IF;
    removed := askonce.purge_scope(namespace, tenant, dry_run => dry_run);
    IF dry_run THEN
        RETURN removed;
    END IF;
    PERFORM askonce.mark(namespace, tenant, ARRAY[askonce.mark_key('erased', namespace, tenant)]);
    PERFORM askonce.retire_corpus_versions(namespace, tenant);
    PERFORM askonce.own_deletes(true);
    -- The tables that have no namespace column lose their rows through foreign keys.
    FOR naming IN
        SELECT attrelid FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relnamespace = 'askonce'::regnamespace AND relkind = 'r'
            AND attname IN ('tenant', 'namespace')
        GROUP BY attrelid HAVING count(*) = 2 ORDER BY attrelid
    LOOP
        EXECUTE format('DELETE FROM %s WHERE tenant = $1 AND namespace = $2', naming)
        USING tenant, namespace;
    END LOOP;
    -- The hash keeps an import from bringing the tenant back, without naming it.
    RETURN askonce.log_purge(namespace, NULL, 'erase tenant',
        encode(sha256(convert_to(tenant, 'UTF8')), 'hex'), removed);
END $$;
COMMENT ON FUNCTION askonce.erase_tenant IS
    'Remove every row that names this tenant of the namespace, from every table.';

-- Remove a tenant's answers that cite nothing, such as "I don't know".
CREATE OR REPLACE FUNCTION askonce.purge_uncited(namespace text, tenant text, dry_run boolean)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    uncited text := 'kind = ''semantic'' AND cardinality(sources) = 0';
BEGIN
    IF dry_run THEN
        RETURN askonce.remove_rows('askonce.entries', uncited, namespace, tenant, true);
    END IF;
    PERFORM askonce.mark(namespace, tenant, ARRAY[askonce.mark_key('uncited', namespace, tenant)]);
    RETURN askonce.log_purge(namespace, tenant, 'uncited', NULL,
        askonce.remove_rows('askonce.entries', uncited, namespace, tenant, false));
END $$;

CREATE OR REPLACE FUNCTION askonce.sync_sources(
    namespace text, tenant text, source_ids text[], content_hashes text[],
    dry_run boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    whole_tenant bigint[] := ARRAY[askonce.mark_key('all', namespace, tenant)];
    changed text[];
    new_hashes text[];  -- NULL for a source that is gone
    any_new boolean;
    first_sync boolean;
    removed bigint := 0;
BEGIN
    IF tenant IS NULL OR array_position(source_ids || content_hashes, NULL) IS NOT NULL
        OR cardinality(source_ids) IS DISTINCT FROM cardinality(content_hashes)
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'sync_sources needs a tenant, and one content hash for each source id';
    ELSIF NOT dry_run THEN
        -- No row may appear behind an open DELETE on askonce.sources, which could have meant it.
        PERFORM pg_advisory_xact_lock_shared(askonce.source_deletes_key());
        PERFORM askonce.shut_out(namespace, tenant, whole_tenant);
    END IF;

    SELECT array_agg(id) FILTER (WHERE differs), array_agg(given.hash) FILTER (WHERE differs),
        bool_or(given.hash IS NOT NULL AND known.hash IS NULL), count(known.hash) = 0
    INTO changed, new_hashes, any_new, first_sync
    FROM unnest(source_ids, content_hashes) AS given (id, hash)
    FULL JOIN (
        SELECT source.source_id AS id, source.content_hash AS hash, source.hash_outdated
        FROM askonce.sources AS source
        WHERE source.tenant = tenant AND source.namespace = namespace AND source.removed_at IS NULL
    ) AS known USING (id),
    LATERAL (SELECT (given.hash = known.hash) IS NOT TRUE OR known.hash_outdated AS differs) AS comparison;

    -- Before the first sync, an answer on its way may cite a source that has no row here.
    IF first_sync AND NOT dry_run THEN
        PERFORM askonce.mark(namespace, tenant, whole_tenant);
        -- Nothing below would log this mark, and a miss of the three caches learns of it from the log.
        IF changed IS NULL THEN
            PERFORM askonce.log_purge(namespace, tenant, 'source', '', 0);
        END IF;
    END IF;
    IF changed IS NULL THEN
        RETURN 0;
    ELSIF any_new THEN
        removed := askonce.purge_uncited(namespace, tenant, dry_run);
    END IF;
    removed := removed + askonce.remove_citing(namespace, changed, tenant, dry_run);
    IF dry_run THEN
        RETURN removed;
    END IF;

    -- A source that was synced and is now gone keeps its row, so that answers citing it are refused.
    INSERT INTO askonce.sources AS source (tenant, namespace, source_id, content_hash)
    SELECT tenant, namespace, given.* FROM unnest(changed, new_hashes) AS given
    ON CONFLICT ON CONSTRAINT sources_pkey DO UPDATE
    SET content_hash = excluded.content_hash, hash_outdated = false,
        old_hashes = (array_remove(source.content_hash || source.old_hashes, NULL))[1:10],
        removed_at = CASE
            WHEN excluded.content_hash IS NULL AND source.content_hash IS NOT NULL THEN now() END;
    PERFORM askonce.own_deletes(true);
    DELETE FROM askonce.sources AS source
    WHERE source.tenant = tenant AND source.namespace = namespace
        AND source.content_hash IS NULL AND source.removed_at IS NULL;
    PERFORM askonce.own_deletes(false);
    RETURN removed;
END $$;
COMMENT ON FUNCTION askonce.sync_sources IS
    'Given all of a tenant''s sources and their hashes, purge what changed since the last call.';
