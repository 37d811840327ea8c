-- A frozen copy of what this revision changes in src/askonce/db/sql, which has the comments.

CREATE OR REPLACE FUNCTION askonce.large_writes_key() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN askonce.mark_key('large writes', '', NULL);

CREATE OR REPLACE FUNCTION askonce.source_deletes_key() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN askonce.mark_key('source deletes', '', NULL);

CREATE OR REPLACE FUNCTION askonce.server_started() RETURNS timestamptz LANGUAGE sql STABLE
RETURN greatest(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time());

CREATE OR REPLACE FUNCTION askonce.commit_durably() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION askonce.shut_out(namespace text, tenant text, keys bigint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held bigint := coalesce(nullif(current_setting('askonce.locks', true), ''), '0');
BEGIN
    IF namespace IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'an askonce purge needs a namespace';
    END IF;
    IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'an askonce purge needs the READ COMMITTED isolation level',
            DETAIL = 'An older snapshot would leave the answers stored since it was taken.';
    END IF;
    PERFORM askonce.commit_durably();
    -- Postgres has room for a few thousand locks in all. So past 250 keys, a transaction locks the
    -- whole tenant instead, and past 500 the whole namespace.
    IF held + cardinality(keys) > 250 THEN
        keys := ARRAY[askonce.mark_key('all', namespace, CASE WHEN held < 500 THEN tenant END)];
    END IF;
    PERFORM pg_advisory_xact_lock(key) FROM unnest(keys) AS key ORDER BY key;
    PERFORM set_config('askonce.locks', (held + cardinality(keys))::text, true);
    BEGIN
        PERFORM pg_advisory_xact_lock(askonce.large_writes_key());
        RAISE SQLSTATE 'AO001';  -- leaving the block by an error is what releases the lock again
    EXCEPTION WHEN SQLSTATE 'AO001' THEN NULL;
    END;
END $$;

CREATE OR REPLACE FUNCTION askonce.refusal(keys bigint[], missed pg_snapshot, missed_at timestamptz)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    most_locks CONSTANT integer := 40;
    covering bigint;
    all_free boolean;
BEGIN
    IF cardinality(keys) <= most_locks THEN
        FOREACH covering IN ARRAY keys LOOP
            IF NOT pg_try_advisory_xact_lock_shared(covering) THEN
                RETURN 'purge_in_progress';
            END IF;
        END LOOP;
    ELSE
        PERFORM pg_advisory_xact_lock_shared(askonce.large_writes_key());
        FOR start IN 1 .. cardinality(keys) BY most_locks LOOP
            BEGIN
                SELECT bool_and(pg_try_advisory_xact_lock_shared(key)) INTO all_free
                FROM unnest(keys[start : start + most_locks - 1]) AS key;
                RAISE SQLSTATE 'AO001';  -- releases those locks again
            EXCEPTION WHEN SQLSTATE 'AO001' THEN
                IF NOT all_free THEN
                    RETURN 'purge_in_progress';
                END IF;
            END;
        END LOOP;
    END IF;
    IF missed IS NULL THEN
        RETURN NULL;
    ELSIF missed_at < now() - interval '1 hour' THEN
        RETURN 'miss_too_old';
    END IF;
    -- The snapshot catches a purge that was still open at the miss. The time catches one made
    -- after a failover or restore, which renumber transactions. A mark from the future came with
    -- a dump, and so is older than any miss on this server.
    PERFORM FROM askonce.marks
    WHERE key = ANY (keys) AND (
        marked_at >= missed_at
        OR NOT pg_visible_in_snapshot(marked_by, missed)
            AND pg_visible_in_snapshot(marked_by, pg_current_snapshot()));
    RETURN CASE WHEN FOUND THEN 'purged_since_miss' END;
END $$;

CREATE OR REPLACE FUNCTION askonce.lock_scope(scope_key uuid) RETURNS void LANGUAGE sql
RETURN pg_advisory_xact_lock(hashtext('askonce scope'), uuid_hash(scope_key));

CREATE OR REPLACE FUNCTION askonce.announce_refresh(
    _namespace text, _tenant text, _scope_key uuid, _question_key uuid, _question text,
    _sketch bit, missed pg_snapshot, _missed_at timestamptz
) RETURNS text LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    -- The question must not be written down for a tenant that has been erased meanwhile.
    refusal text := askonce.refusal(
        ARRAY[askonce.mark_key('erased', _namespace, _tenant)], missed, _missed_at);
BEGIN
    IF refusal IS NULL THEN
        PERFORM askonce.commit_durably();  -- the write may only follow after a crash
        PERFORM askonce.lock_scope(_scope_key);
        INSERT INTO askonce.refreshes (tenant, scope_key, namespace, question_key, question, sketch, missed_at)
        VALUES (_tenant, _scope_key, _namespace, _question_key, _question, _sketch, _missed_at);
    END IF;
    RETURN refusal;
END $$;

CREATE OR REPLACE FUNCTION askonce.store(
    _namespace text, _tenant text, _language text, _prompt_version text, _context_hash uuid,
    _embedder text, _dimensions bigint, _scope_key uuid, _kind text,
    new_entries askonce.new_entry[],
    cited text[],       -- every source of those entries, sorted
    hashes text[],      -- the content hash that each is cited with, or NULL if none has one
    any_uncited boolean,
    missed pg_snapshot, _missed_at timestamptz,
    _clock_id uuid, clock_now double precision,
    replaced uuid[],    -- the questions whose older entries go
    is_refresh boolean,
    radius bigint,      -- a refresh whose sketch is this near may be of the same question
    checked_until double precision,  -- the caller has ruled out the refreshes until then
    durable boolean
) RETURNS text LANGUAGE plpgsql
SET lock_timeout = '500ms'  -- gives way before Postgres would pick a deadlock victim
AS $$
DECLARE
    keys bigint[] := ARRAY[
        askonce.mark_key('all', _namespace, NULL),
        askonce.mark_key('all', _namespace, _tenant),
        askonce.mark_key('prompt', _namespace, NULL, _prompt_version),
        askonce.mark_key('prompt', _namespace, _tenant, _prompt_version),
        askonce.mark_key('scope', _namespace, _tenant, _language || chr(1) || _prompt_version)];
    source text;
    refusal text;
    known bigint;
    outdated boolean;
    any_created_since boolean;
    gone record;
    replaced_any boolean := false;
    last_id bigint;
    ignored text;  -- assigning a result is quicker than PERFORM
BEGIN
    FOREACH source IN ARRAY cited LOOP
        keys := keys || ARRAY[
            askonce.mark_key('source', _namespace, NULL, source),
            askonce.mark_key('source', _namespace, _tenant, source)];
    END LOOP;
    IF any_uncited THEN
        keys := keys || askonce.mark_key('uncited', _namespace, _tenant);
    END IF;
    refusal := askonce.refusal(keys, missed, _missed_at);
    IF refusal IS NOT NULL THEN
        RETURN refusal;
    END IF;

    IF cited <> '{}' THEN
        SELECT count(*), bool_or(NOT pg_visible_in_snapshot(created_by, missed)),
            bool_or(removed_at IS NOT NULL OR CASE
                WHEN hash_outdated THEN given.hash = ANY (content_hash || old_hashes)
                ELSE given.hash <> content_hash END)
        INTO known, any_created_since, outdated
        FROM (SELECT unnest(cited), unnest(hashes)) AS given (id, hash), LATERAL (
            SELECT content_hash, old_hashes, hash_outdated, removed_at, created_by FROM askonce.sources
            WHERE tenant = _tenant AND namespace = _namespace AND source_id = given.id
            OFFSET 0) AS latest;  -- one probe each: before Postgres 17, an ANY may read them all
        IF outdated THEN
            RETURN 'source_outdated';
        END IF;
        -- A DELETE on askonce.sources since the miss may have found no row for one of these.
        IF known < cardinality(cited) OR any_created_since
            OR missed IS NOT NULL AND _missed_at < askonce.server_started()
        THEN
            refusal := askonce.refusal(ARRAY[askonce.source_deletes_key()], missed, _missed_at);
            IF refusal IS NOT NULL THEN
                RETURN refusal;
            END IF;
            INSERT INTO askonce.sources (tenant, namespace, source_id)
            SELECT _tenant, _namespace, unnest(cited) ON CONFLICT DO NOTHING;
        END IF;
    END IF;

    -- Taking turns makes a scope's ids commit in order, so a process that asks for the ids above the
    -- last one it saw misses none. Ids follow the clock, so they still rise after a failover.
    ignored := askonce.lock_scope(_scope_key);
    SELECT id INTO last_id FROM askonce.entries
    WHERE tenant = _tenant AND scope_key = _scope_key ORDER BY id DESC LIMIT 1;
    last_id := greatest(last_id, (date_part('epoch', clock_timestamp()) * 1e6)::bigint * 1024);

    IF _missed_at IS NOT NULL THEN
        PERFORM FROM askonce.refreshes AS refresh
        WHERE tenant = _tenant AND scope_key = _scope_key AND missed_at > _missed_at
            AND announced_at > greatest(_missed_at, to_timestamp(checked_until))
            AND EXISTS (
                SELECT FROM unnest(new_entries) AS new WHERE new.question_key = refresh.question_key
                    OR bit_count(new.sketch # refresh.sketch) <= radius);
        IF FOUND THEN
            RETURN 'refreshed_since_miss';
        END IF;
    END IF;

    IF replaced IS NOT NULL THEN
        ignored := askonce.own_deletes(true);
        IF is_refresh THEN
            -- A refresh waits for rows that are locked, since none of them may stay. The log keeps
            -- an import from bringing them back.
            FOR gone IN
                DELETE FROM askonce.entries
                WHERE question_key = ANY (replaced) AND tenant = _tenant COLLATE "default"
                    AND dimensions = _dimensions
                RETURNING id, question_key
            LOOP
                INSERT INTO askonce.purges (namespace, tenant, kind, target, entries, purged_at)
                VALUES (_namespace, _tenant, 'refresh', gone.id || ' / ' || gone.question_key, 1,
                    now() - interval '1 microsecond');  -- so that it does not cover the new entry
            END LOOP;
        ELSE
            DELETE FROM askonce.entries WHERE tenant = _tenant COLLATE "default" AND ctid = ANY (ARRAY(
                SELECT ctid FROM askonce.entries
                WHERE question_key = ANY (replaced) AND tenant = _tenant COLLATE "default"
                    AND dimensions = _dimensions
                FOR UPDATE SKIP LOCKED));
            replaced_any := FOUND;
        END IF;
    END IF;

    -- Losing a new entry in a crash costs a miss. Losing a replacement brings an old answer back.
    IF is_refresh OR replaced_any THEN
        ignored := askonce.commit_durably();
    ELSIF NOT durable THEN
        ignored := set_config('synchronous_commit', 'off', true);
    END IF;

    INSERT INTO askonce.entries (
        tenant, scope_key, id, expires_at, stored_at, used_at, size, ttl_s, clock_stored_at,
        clock_id, question_key, sketch, embedding, answer, question, sources, metadata, tokens,
        seconds, namespace, language, prompt_version, context_hash, embedder, dimensions,
        nearest_id, nearest_similarity, nearest_reason, kind, context_free_key, cost)
    SELECT _tenant, _scope_key, last_id + new.ordinality,
        CASE WHEN _clock_id IS NOT NULL THEN NULL
            WHEN new.ttl_s > 1e10 THEN 'infinity' ELSE now() + make_interval(secs => new.ttl_s) END,
        now(), now(), pg_column_size(new) + 400 + 300 * cardinality(new.sources), new.ttl_s,
        clock_now, _clock_id, new.question_key, new.sketch, new.embedding, new.answer, new.question,
        new.sources, new.metadata, new.tokens, new.seconds, _namespace, _language, _prompt_version,
        _context_hash, _embedder, _dimensions, new.nearest_id, new.nearest_similarity,
        new.nearest_reason, _kind, new.context_free_key, new.cost
    FROM unnest(new_entries) WITH ORDINALITY AS new;

    IF cited <> '{}' THEN
        INSERT INTO askonce.entry_sources (tenant, scope_key, entry_id, namespace, source_id)
        SELECT _tenant, _scope_key, last_id + new.ordinality, _namespace, unnest(new.sources)
        FROM unnest(new_entries) WITH ORDINALITY AS new;
    END IF;
    RETURN NULL;
END $$;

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

CREATE OR REPLACE FUNCTION askonce.lock_restrictions(namespace text, tenant text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF namespace IS NULL OR tenant IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the namespace and the tenant must not be NULL';
    END IF;
    PERFORM pg_advisory_xact_lock_shared(askonce.mark_key('all', namespace, tenant));
    PERFORM pg_advisory_xact_lock(askonce.mark_key('restrictions', namespace, tenant));
    PERFORM askonce.commit_durably();
END $$;

CREATE OR REPLACE FUNCTION askonce.save_report(
    _namespace text, _tenant text, _language text, _pair_key uuid, asked text, matched text
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest timestamptz;
BEGIN
    PERFORM askonce.lock_restrictions(_namespace, _tenant);
    PERFORM FROM askonce.wrong_pairs WHERE tenant = _tenant AND pair_key = _pair_key
        AND (question, matched_question) IN ((asked, matched), (matched, asked));
    IF NOT FOUND THEN
        SELECT max(reported_at) INTO latest FROM askonce.wrong_pairs
        WHERE namespace = _namespace AND tenant = _tenant;
        latest := greatest(clock_timestamp(), latest + interval '1 microsecond');
        INSERT INTO askonce.wrong_pairs (
            tenant, pair_key, namespace, language, question, matched_question, reported_at)
        VALUES (_tenant, _pair_key, _namespace, _language, asked, matched, latest);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION askonce.hit_id(entry_id bigint, key uuid) RETURNS text LANGUAGE sql IMMUTABLE
RETURN entry_id::text || '-' || encode(substr(uuid_send(key), 1, 8), 'hex');

CREATE OR REPLACE FUNCTION askonce.try_report_wrong(_namespace text, _tenant text, hit_id text)
RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    number numeric := substring(hit_id FROM '^([0-9]{1,19})-');
    _entry_id bigint := CASE WHEN number <= 9223372036854775807 THEN number END;
    entry record;
    served record;
BEGIN
    PERFORM askonce.lock_restrictions(_namespace, _tenant);
    SELECT scope_key, language, question INTO entry FROM askonce.entries
    WHERE tenant = _tenant AND id = _entry_id AND namespace = _namespace;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF hit_id <> askonce.hit_id(_entry_id, entry.scope_key) THEN
        FOR served IN
            SELECT verdict_key, pair_key, question, is_repeat FROM askonce.paraphrases
            WHERE tenant = _tenant AND scope_key = entry.scope_key AND entry_id = _entry_id
        LOOP
            EXIT WHEN hit_id = askonce.hit_id(_entry_id, served.verdict_key);
        END LOOP;
        IF hit_id IS DISTINCT FROM askonce.hit_id(_entry_id, served.verdict_key) THEN
            RETURN NULL;
        END IF;
        PERFORM askonce.save_report(
            _namespace, _tenant, entry.language, served.pair_key, served.question, entry.question);
        IF NOT served.is_repeat THEN
            RETURN 'blocked';
        END IF;
    END IF;
    PERFORM askonce.purge_entry(_namespace, _tenant, _entry_id);
    RETURN 'purged';
END $$;

CREATE OR REPLACE FUNCTION askonce.report_wrong(namespace text, tenant text, hit_id text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text := askonce.try_report_wrong(namespace, tenant, hit_id);
BEGIN
    IF outcome IS NULL THEN
        RAISE no_data_found USING
            MESSAGE = format('the tenant %L has no hit with the id %L', tenant, left(hit_id, 40)),
            HINT = 'An id lasts until its entry expires, or is purged, replaced or evicted.';
    END IF;
    RETURN outcome;
END $$;

COMMENT ON FUNCTION askonce.report_wrong IS
    'Report a hit as wrong. Its pair of questions is ''blocked'', or the entry of a repeat is ''purged''.';

CREATE OR REPLACE FUNCTION askonce.set_distinct_terms(namespace text, tenant text, terms text[])
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    IF terms IS NULL OR array_ndims(terms) > 1 OR cardinality(terms) > 10000 OR EXISTS (
        SELECT FROM unnest(terms) AS term WHERE (term ~ '\S' AND octet_length(term) <= 256) IS NOT TRUE)
    THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'terms must be a list of at most 10,000 terms, each not blank and of at most 256 bytes';
    END IF;
    PERFORM askonce.lock_restrictions(namespace, tenant);
    DELETE FROM askonce.distinct_terms AS old WHERE old.tenant = tenant AND old.namespace = namespace;
    IF terms <> '{}' THEN
        INSERT INTO askonce.distinct_terms (tenant, namespace, terms) VALUES (tenant, namespace, terms);
    END IF;
END $$;

COMMENT ON FUNCTION askonce.set_distinct_terms IS
    'Replace the terms that are never interchangeable in a tenant. An empty list removes them.';

CREATE OR REPLACE FUNCTION askonce.hold_until_finished() RETURNS void LANGUAGE sql
RETURN pg_advisory_xact_lock(askonce.unfinished_key(pg_current_xact_id()));

CREATE OR REPLACE FUNCTION askonce.log_replaced(namespace text, tenant text, cache text, hashes text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF hashes IS DISTINCT FROM '{}' THEN
        PERFORM askonce.hold_until_finished();
        PERFORM askonce.commit_durably();  -- or a crash would bring the old values back
        INSERT INTO askonce.replacements (namespace, tenant, cache, hashes)
        VALUES (namespace, tenant, cache, hashes);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION askonce.outdate_cached(namespace text, tenant text, VARIADIC dependencies text[])
RETURNS void LANGUAGE plpgsql SET enable_bitmapscan = on AS $$
DECLARE
    dependency text;
BEGIN
    IF tenant IS NULL OR array_position(dependencies, NULL) IS NOT NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'no argument of this purge may be NULL';
    END IF;
    PERFORM askonce.hold_until_finished();
    FOREACH dependency IN ARRAY dependencies LOOP  -- in the order given, which avoids deadlocks
        PERFORM askonce.mark(
            namespace, tenant, ARRAY[askonce.mark_key('cached', namespace, tenant, dependency)]);
    END LOOP;
    PERFORM askonce.remove_rows('askonce.entries',
        format('kind <> ''semantic'' AND sources && %L', dependencies), namespace, tenant, false);
END $$;

CREATE OR REPLACE FUNCTION askonce.source_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.remove_citing(OLD.namespace, ARRAY[OLD.source_id], OLD.tenant, false);
    RETURN OLD;
END $$;

CREATE OR REPLACE FUNCTION askonce.purge_unseen_sources(seen pg_snapshot) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(askonce.source_deletes_key());
    PERFORM askonce.mark('', NULL, ARRAY[askonce.source_deletes_key()]);
    PERFORM askonce.remove_citing(namespace, ARRAY[source_id], tenant, false) FROM askonce.sources
    WHERE created_by >= pg_snapshot_xmin(seen) AND NOT pg_visible_in_snapshot(created_by, seen)
        AND pg_visible_in_snapshot(created_by, pg_current_snapshot());
END $$;

CREATE OR REPLACE FUNCTION askonce.sources_deleting() RETURNS trigger LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM askonce.purge_unseen_sources(pg_current_snapshot());
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER sources_deleting BEFORE DELETE OR TRUNCATE ON askonce.sources
FOR EACH STATEMENT WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.sources_deleting();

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

CREATE OR REPLACE FUNCTION askonce.sweep_sources(batch bigint)
RETURNS bigint LANGUAGE plpgsql SET lock_timeout = '100ms' SET enable_seqscan = on AS $$
DECLARE
    unused record;
    removed bigint := 0;
BEGIN
    PERFORM askonce.own_deletes(true);
    FOR unused IN EXECUTE
        'SELECT tenant, namespace, source_id FROM askonce.sources
        WHERE content_hash IS NULL AND (removed_at > now() - interval ''30 days'') IS NOT TRUE
        EXCEPT SELECT tenant, namespace, source_id FROM askonce.entry_sources LIMIT $1' USING batch
    LOOP
        -- A write that is about to cite the source holds one of these two locks.
        EXIT WHEN NOT pg_try_advisory_xact_lock(askonce.large_writes_key());
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(
            askonce.mark_key('source', unused.namespace, unused.tenant, unused.source_id));
        PERFORM FROM askonce.entry_sources WHERE source_id = unused.source_id
            AND namespace = unused.namespace AND tenant = unused.tenant LIMIT 1;
        CONTINUE WHEN FOUND;
        DELETE FROM askonce.sources WHERE source_id = unused.source_id
            AND namespace = unused.namespace AND tenant = unused.tenant AND content_hash IS NULL;
        removed := removed + FOUND::integer;
    END LOOP;
    PERFORM askonce.own_deletes(false);
    RETURN removed;
END $$;

CREATE OR REPLACE VIEW askonce.live_entries AS
SELECT namespace, tenant, language, prompt_version, id, question, answer, sources, metadata, hits,
    tokens, seconds, size, stored_at, used_at, expires_at, embedder, dimensions, context_hash,
    scope_key, cost
FROM askonce.entries WHERE kind = 'semantic' AND (expires_at > now() OR expires_at IS NULL);

CREATE OR REPLACE VIEW askonce.sizes AS
SELECT namespace, tenant, cache, count(*) FILTER (WHERE (expires_at <= now()) IS NOT TRUE) AS entries,
    count(*) FILTER (WHERE expires_at <= now()) AS expired, sum(size)::bigint AS bytes
FROM (
    SELECT namespace, tenant, 'semantic' AS cache, expires_at, size FROM askonce.entries
    WHERE kind = 'semantic'
    UNION ALL SELECT namespace, tenant, 'embedding', expires_at, size FROM askonce.embeddings
    UNION ALL SELECT namespace, tenant, 'retrieval', expires_at, size FROM askonce.retrievals
    UNION ALL SELECT namespace, tenant, 'answer', expires_at, size FROM askonce.answers
) AS stored GROUP BY namespace, tenant, cache;

CREATE OR REPLACE VIEW askonce.outcomes AS
SELECT namespace, tenant, language, prompt_version, cache, hour, outcome, reason,
    sum(calls)::bigint AS calls
FROM askonce.counters WHERE outcome NOT IN ('sample', 'spent')
GROUP BY namespace, tenant, language, prompt_version, cache, hour, outcome, reason;

CREATE OR REPLACE VIEW askonce.savings_by_model AS
SELECT counted.namespace, tenant, language, prompt_version, cache, hour,
    nullif(counted.model, '') AS model, sum(calls)::bigint AS calls,
    sum(calls * (outcome = 'hit')::integer)::bigint AS hits,
    sum(tokens_saved)::bigint AS tokens_saved, sum(seconds_saved) AS seconds_saved,
    sum(dollars * (reason <> 'judge')::integer) AS dollars_gross,
    sum(dollars * (reason = 'audit')::integer) AS dollars_on_audits,
    sum(dollars * (reason = 'judge')::integer) AS dollars_on_judge,
    sum(dollars * CASE reason WHEN 'audit' THEN 0 WHEN 'judge' THEN -1 ELSE 1 END) AS dollars_saved
FROM askonce.counters AS counted LEFT JOIN LATERAL (
    -- An operator's price for gpt-4o also covers gpt-4o-2024-08-06, ahead of that one's list price.
    SELECT input, output, cached FROM askonce.prices AS known
    WHERE known.namespace = counted.namespace AND known.model = ANY (
        ARRAY[counted.model, regexp_replace(counted.model, '[-@]\d{4}-?\d\d-?\d\d$', '')])
    ORDER BY is_own DESC, length(known.model) DESC LIMIT 1
) AS price ON true, LATERAL (
    SELECT ((input_tokens - cached_tokens) * input + cached_tokens * cached + output_tokens * output)
        / 1e6 AS dollars
) AS priced
WHERE outcome IN ('hit', 'spent')
GROUP BY counted.namespace, tenant, language, prompt_version, cache, hour, counted.model;

COMMENT ON VIEW askonce.savings_by_model IS
    'By scope, cache, hour and model: dollars saved, net of audits and the judge. NULL if the model has no price.';

CREATE OR REPLACE VIEW askonce.savings AS
SELECT namespace, tenant, language, prompt_version, cache, hour, sum(hits)::bigint AS hits,
    sum(tokens_saved)::bigint AS tokens_saved, sum(seconds_saved) AS seconds_saved,
    sum(dollars_saved) AS dollars_saved,
    coalesce(sum(calls) FILTER (WHERE dollars_saved IS NULL), 0)::bigint AS unpriced_calls
FROM askonce.savings_by_model
GROUP BY namespace, tenant, language, prompt_version, cache, hour;

COMMENT ON VIEW askonce.savings IS
    'By scope, cache and hour: what the answers that hits served had cost. The dollars leave out unpriced calls.';

CREATE OR REPLACE FUNCTION askonce.next_version(_tenant text, _scope_key uuid)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    latest bigint;
BEGIN
    SELECT max(version) INTO latest FROM askonce.examples
    WHERE tenant = _tenant AND scope_key = _scope_key;
    RETURN greatest(latest + 1, (date_part('epoch', clock_timestamp()) * 1e6)::bigint * 1024);
END $$;

CREATE OR REPLACE FUNCTION askonce.add_examples(_tenant text, _scope_key uuid, ids bigint[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first_version bigint := askonce.next_version(_tenant, _scope_key);
    added bigint;
BEGIN
    INSERT INTO askonce.examples (
        tenant, scope_key, id, version, group_id, used_at, expires_at, size, namespace, language,
        prompt_version, question_key, question, sources, ttl_s, answer_hash, sketch, embedding)
    SELECT tenant, scope_key, id, first_version + array_position(ids, id), id, now(),
        greatest(expires_at, now() + interval '1 day'),
        600 + octet_length(question) + pg_column_size(sources) + 4 * dimensions, namespace, language,
        prompt_version, question_key, question, sources, ttl_s, hashtextextended(answer, 0), sketch,
        embedding
    FROM askonce.entries WHERE tenant = _tenant AND scope_key = _scope_key AND id = ANY (ids)
    FOR KEY SHARE SKIP LOCKED
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    RETURN added;
END $$;

CREATE OR REPLACE FUNCTION askonce.adopt_entries(_tenant text, _scope_key uuid, after bigint, most bigint)
RETURNS bigint[] LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    newest bigint;
    warmed bigint[];
    known bigint[];
    oldest bigint;
BEGIN
    SELECT max(id), array_agg(id) FILTER (WHERE seconds = 0) INTO newest, warmed FROM (
        SELECT id, seconds FROM askonce.entries
        WHERE tenant = _tenant AND scope_key = _scope_key AND id > after
        ORDER BY id DESC LIMIT most) AS newer;
    IF warmed IS NOT NULL THEN
        SELECT array_agg(id) INTO known FROM askonce.examples
        WHERE tenant = _tenant AND scope_key = _scope_key AND id > after;
        warmed := ARRAY(SELECT unnest(warmed) EXCEPT SELECT unnest(known));
    END IF;
    IF warmed <> '{}' THEN
        SET LOCAL synchronous_commit = off;
        PERFORM askonce.lock_scope(_scope_key);
        PERFORM askonce.add_examples(_tenant, _scope_key, warmed);
    END IF;
    SELECT min(id) INTO oldest FROM askonce.examples WHERE tenant = _tenant AND scope_key = _scope_key;
    RETURN ARRAY[coalesce(newest, after), oldest];
END $$;

CREATE OR REPLACE FUNCTION askonce.learn(
    _tenant text, _scope_key uuid, _id bigint, _missed_at double precision,
    joined bigint,  -- a member of the group that it joins
    merged bigint,  -- a member of another group that turned out to be the same one
    _expected_group bigint, first_id_to_keep bigint,
    _features double precision[], _score double precision, _requests double precision,
    _first_vote boolean, _agreed bigint, _differed bigint, _control boolean,
    _risk_limit double precision, _false_differ double precision, _false_agree double precision
) RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    own_group bigint;
    other_group bigint;
    first_version bigint;
    moved bigint[];
    kept_until timestamptz;
BEGIN
    SET LOCAL synchronous_commit = off;
    PERFORM askonce.lock_scope(_scope_key);
    -- An answer from before a refresh could bring the replaced answer back into its group.
    PERFORM FROM askonce.refreshes
    WHERE tenant = _tenant AND scope_key = _scope_key AND missed_at > to_timestamp(_missed_at);
    IF FOUND OR askonce.add_examples(_tenant, _scope_key, ARRAY[_id]) = 0 THEN
        RETURN;
    END IF;

    SELECT min(group_id) FILTER (WHERE id = joined), min(group_id) FILTER (WHERE id = merged)
    INTO own_group, other_group FROM askonce.examples
    WHERE tenant = _tenant AND scope_key = _scope_key AND id IN (joined, merged);
    IF _features IS NOT NULL OR own_group IS NOT NULL THEN
        kept_until := now() + interval '30 days';
    END IF;
    UPDATE askonce.examples SET group_id = coalesce(own_group, id), expected_group = _expected_group,
        expires_at = greatest(expires_at, kept_until),
        features = _features, score = _score, requests = _requests, first_vote = _first_vote,
        agreed = _agreed, differed = _differed, control = _control, risk_limit = _risk_limit,
        false_differ = _false_differ, false_agree = _false_agree
    WHERE tenant = _tenant AND scope_key = _scope_key AND id = _id;

    IF own_group <> other_group THEN  -- the older group keeps its id
        first_version := askonce.next_version(_tenant, _scope_key);
        SELECT array_agg(id) INTO moved FROM askonce.examples
        WHERE tenant = _tenant AND scope_key = _scope_key AND group_id = greatest(own_group, other_group);
        UPDATE askonce.examples
        SET group_id = least(own_group, other_group), version = first_version + array_position(moved, id)
        WHERE tenant = _tenant AND scope_key = _scope_key AND id = ANY (moved);
    END IF;
    IF first_id_to_keep > 0 THEN
        DELETE FROM askonce.examples
        WHERE tenant = _tenant AND scope_key = _scope_key AND id < first_id_to_keep;
    END IF;
END $$;

CREATE OR REPLACE VIEW askonce.learning AS
SELECT namespace, tenant, language, prompt_version, scope_key, count(*) AS examples,
    count(DISTINCT group_id) AS groups, count(features) AS observations,
    count(*) FILTER (WHERE requests > 1) AS audits,
    count(*) FILTER (WHERE requests > 1 AND differed >= agreed) AS audits_disagreed,
    (array_agg(risk_limit ORDER BY id DESC) FILTER (WHERE risk_limit IS NOT NULL))[1] AS risk_limit,
    (array_agg(false_differ ORDER BY id DESC) FILTER (WHERE risk_limit IS NOT NULL))[1] AS false_differ,
    (array_agg(false_agree ORDER BY id DESC) FILTER (WHERE risk_limit IS NOT NULL))[1] AS false_agree,
    max(used_at) AS learned_at
FROM askonce.examples GROUP BY namespace, tenant, language, prompt_version, scope_key;

COMMENT ON VIEW askonce.learning IS
    'By scope and context: what has been learned, the highest risk now served, and the comparator''s error rates.';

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
