CREATE TYPE askonce.new_entry AS (
    question_key uuid,
    question text,
    embedding vector,
    sketch bit(512),
    answer text,
    sources text[],
    metadata jsonb,
    ttl_s double precision,
    tokens bigint,
    seconds double precision,
    nearest_id bigint,
    nearest_similarity double precision,
    nearest_reason text
);

-- Store up to 1,024 entries of one scope, or none. Returns NULL, or why it stored none.
CREATE FUNCTION askonce.store(
    _namespace text, _tenant text, _language text, _prompt_version text, _context_hash uuid,
    _embedder text, _dimensions bigint, _scope_key uuid,
    new_entries askonce.new_entry[],
    cited text[],       -- every source of those entries, sorted
    hashes text[],      -- the content hash that each is cited with, or NULL if none has one
    any_uncited boolean,
    missed pg_snapshot, missed_at timestamptz,
    _clock_id uuid, clock_now double precision,
    replaced uuid[],    -- the questions whose older entries go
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
    last_id bigint;
    ignored text;  -- an assignment runs without the executor that PERFORM starts
BEGIN
    FOREACH source IN ARRAY cited LOOP
        keys := keys || askonce.mark_key('source', _namespace, NULL, source)
                     || askonce.mark_key('source', _namespace, _tenant, source);
    END LOOP;
    IF any_uncited THEN
        keys := keys || askonce.mark_key('uncited', _namespace, _tenant);
    END IF;
    refusal := askonce.refusal(keys, missed, missed_at);
    IF refusal IS NOT NULL THEN
        RETURN refusal;
    END IF;

    IF cited <> '{}' THEN
        SELECT count(*), bool_or(removed_at IS NOT NULL OR content_hash <> given.hash)
        INTO known, outdated FROM (SELECT unnest(cited), unnest(hashes)) AS given (id, hash), LATERAL (
            SELECT content_hash, removed_at FROM askonce.sources
            WHERE tenant = _tenant AND namespace = _namespace AND source_id = given.id
            OFFSET 0) AS latest;  -- one probe each: before Postgres 17, an ANY may read them all
        IF outdated THEN
            RETURN 'source_outdated';
        ELSIF known < cardinality(cited) THEN
            INSERT INTO askonce.sources (tenant, namespace, source_id)
            SELECT _tenant, _namespace, unnest(cited) ON CONFLICT DO NOTHING;
        END IF;
    END IF;

    IF NOT durable THEN
        ignored := set_config('synchronous_commit', 'off', true);
    END IF;

    -- Writers to a scope take turns, so its ids commit in order and "newer than the last id I
    -- saw" misses nothing. They follow the clock, so they keep rising after a restore or failover.
    ignored := pg_advisory_xact_lock(hashtext('askonce scope'), uuid_hash(_scope_key));
    SELECT id INTO last_id FROM askonce.entries
    WHERE tenant = _tenant AND scope_key = _scope_key ORDER BY id DESC LIMIT 1;
    last_id := greatest(last_id, (date_part('epoch', clock_timestamp()) * 1e6)::bigint * 1024);

    IF replaced IS NOT NULL THEN
        ignored := askonce.own_deletes(true);
        DELETE FROM askonce.entries WHERE tenant = _tenant COLLATE "default" AND ctid = ANY (ARRAY(
            SELECT ctid FROM askonce.entries
            WHERE question_key = ANY (replaced) AND tenant = _tenant COLLATE "default"
                AND dimensions = _dimensions
            FOR UPDATE SKIP LOCKED));
    END IF;

    INSERT INTO askonce.entries (
        tenant, scope_key, id, expires_at, stored_at, used_at, size, ttl_s, clock_stored_at,
        clock_id, question_key, sketch, embedding, answer, question, sources, metadata, tokens,
        seconds, namespace, language, prompt_version, context_hash, embedder, dimensions,
        nearest_id, nearest_similarity, nearest_reason)
    SELECT _tenant, _scope_key, last_id + new.ordinality,
        CASE WHEN _clock_id IS NOT NULL THEN NULL
            WHEN new.ttl_s > 1e10 THEN 'infinity' ELSE now() + make_interval(secs => new.ttl_s) END,
        now(), now(), pg_column_size(new) + 400 + 300 * cardinality(new.sources), new.ttl_s,
        clock_now, _clock_id, new.question_key, new.sketch, new.embedding, new.answer, new.question,
        new.sources, new.metadata, new.tokens, new.seconds, _namespace, _language, _prompt_version,
        _context_hash, _embedder, _dimensions, new.nearest_id, new.nearest_similarity,
        new.nearest_reason
    FROM unnest(new_entries) WITH ORDINALITY AS new;

    IF cited <> '{}' THEN
        INSERT INTO askonce.entry_sources (tenant, scope_key, entry_id, namespace, source_id)
        SELECT _tenant, _scope_key, last_id + new.ordinality, _namespace, unnest(new.sources)
        FROM unnest(new_entries) WITH ORDINALITY AS new;
    END IF;
    RETURN NULL;
END $$;
