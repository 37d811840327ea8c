-- Writing to the semantic cache. semantic/insert.py and semantic/refresh.py call these.

-- Writers to a scope take turns until they commit.
CREATE OR REPLACE FUNCTION askonce.lock_scope(scope_key uuid) RETURNS void LANGUAGE sql
RETURN pg_advisory_xact_lock(hashtext('askonce scope'), uuid_hash(scope_key));

-- Announce that a refresh is about to replace the answer to this question. From now on, `store`
-- refuses older answers that may be to the same question.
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

-- Store up to 1,024 entries of one scope, or none. Returns NULL, or why it stored none.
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
