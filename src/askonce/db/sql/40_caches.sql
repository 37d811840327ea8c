-- The embedding, retrieval and answer caches: their writes, purges and corpus versions.
--
-- A dependency is the name of a model, corpus or policy that a value was built from, as
-- caches/keys.py spells it. L0 is the copy of values that each process keeps.

-- Begin a write that depends on these models, corpora or policies. Returns NULL, or why it must
-- be skipped.
CREATE OR REPLACE FUNCTION askonce.admit_cached(
    namespace text, tenant text, dependencies text[], missed pg_snapshot, missed_at timestamptz
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    keys bigint[] := ARRAY[
        askonce.mark_key('all', namespace, NULL), askonce.mark_key('all', namespace, tenant)];
    dependency text;
    ignored text;
BEGIN
    FOREACH dependency IN ARRAY dependencies LOOP
        keys := keys || askonce.mark_key('cached', namespace, tenant, dependency);
    END LOOP;
    ignored := set_config('synchronous_commit', 'off', true);
    ignored := set_config('lock_timeout', '500ms', true);
    RETURN askonce.refusal(keys, missed, missed_at);
END $$;

-- On Citus, a purge shows in the log a moment before its rows are gone from the shards. So it holds
-- this lock until its very end, and a process that finds the lock taken does not trust its L0 yet.
CREATE OR REPLACE FUNCTION askonce.unfinished_key(purged_by xid8) RETURNS bigint LANGUAGE sql STABLE
RETURN askonce.mark_key('unfinished', '', NULL, purged_by::text);

CREATE OR REPLACE FUNCTION askonce.hold_until_finished() RETURNS void LANGUAGE sql
RETURN pg_advisory_xact_lock(askonce.unfinished_key(pg_current_xact_id()));

-- Tell every process to drop its L0 copies of these hashes. NULL stands for all of the tenant's.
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

-- Begin a purge: refuse the writes that have these dependencies, and remove the similarity tier's
-- entries that have them.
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

CREATE OR REPLACE FUNCTION askonce.purge_model(namespace text, tenant text, model_id text, model_version text)
RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    removed bigint;
BEGIN
    PERFORM askonce.outdate_cached(
        namespace, tenant, 'askonce/model/' || model_id || '/' || model_version);
    DELETE FROM askonce.embeddings AS cached
    WHERE cached.tenant = tenant AND cached.namespace = namespace
        AND cached.model_id = model_id AND cached.model_version = model_version;
    GET DIAGNOSTICS removed = ROW_COUNT;
    RETURN askonce.log_purge(namespace, tenant, 'model', model_id || ' / ' || model_version, removed);
END $$;
COMMENT ON FUNCTION askonce.purge_model IS 'Remove a tenant''s embeddings of one model version.';

CREATE OR REPLACE FUNCTION askonce.purge_corpus(namespace text, tenant text, corpus_id text)
RETURNS bigint LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan SET enable_bitmapscan = on AS $$
#variable_conflict use_variable
DECLARE
    retrievals bigint;
    answers bigint;
BEGIN
    PERFORM askonce.outdate_cached(
        namespace, tenant, 'askonce/corpus/', 'askonce/corpus/' || corpus_id);
    DELETE FROM askonce.retrievals AS cached
    WHERE cached.tenant = tenant AND cached.namespace = namespace
        AND cached.corpus_ids && ARRAY['', corpus_id];
    GET DIAGNOSTICS retrievals = ROW_COUNT;
    DELETE FROM askonce.answers AS cached
    WHERE cached.tenant = tenant AND cached.namespace = namespace
        AND cached.corpus_ids && ARRAY['', corpus_id];
    GET DIAGNOSTICS answers = ROW_COUNT;
    RETURN askonce.log_purge(namespace, tenant, 'corpus', corpus_id, retrievals + answers);
END $$;
COMMENT ON FUNCTION askonce.purge_corpus IS
    'Remove a tenant''s retrievals and answers of one corpus, and those whose corpus is unknown.';

CREATE OR REPLACE FUNCTION askonce.purge_policy(namespace text, tenant text, policy_version text)
RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    removed bigint;
BEGIN
    PERFORM askonce.outdate_cached(namespace, tenant, 'askonce/policy/' || policy_version);
    DELETE FROM askonce.answers AS cached
    WHERE cached.tenant = tenant AND cached.namespace = namespace
        AND cached.policy_version = policy_version;
    GET DIAGNOSTICS removed = ROW_COUNT;
    RETURN askonce.log_purge(namespace, tenant, 'policy', policy_version, removed);
END $$;
COMMENT ON FUNCTION askonce.purge_policy IS 'Remove a tenant''s answers of one policy version.';


CREATE OR REPLACE FUNCTION askonce.corpus_version(namespace text, tenant text, corpus_id text)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_variable
BEGIN
    RETURN coalesce(
        (SELECT corpus.version FROM askonce.corpus_versions AS corpus
        WHERE corpus.tenant = tenant AND corpus.namespace = namespace AND corpus.corpus_id = corpus_id),
        (SELECT version FROM askonce.version_floors
        WHERE key = askonce.mark_key('erased', namespace, tenant)),
        0);
END $$;
COMMENT ON FUNCTION askonce.corpus_version IS 'The current version of a tenant''s corpus.';

CREATE OR REPLACE FUNCTION askonce.bump_corpus(namespace text, tenant text, corpus_id text)
RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    bumped bigint;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(askonce.mark_key('erased', namespace, tenant));
    PERFORM askonce.purge_corpus(namespace, tenant, corpus_id);  -- whose lock makes bumps take turns
    bumped := askonce.corpus_version(namespace, tenant, corpus_id) + 1;
    INSERT INTO askonce.corpus_versions VALUES (tenant, namespace, corpus_id, bumped)
    ON CONFLICT ON CONSTRAINT corpus_versions_pkey DO UPDATE SET version = excluded.version;
    RETURN bumped;
END $$;
COMMENT ON FUNCTION askonce.bump_corpus IS 'Purge a corpus and return its new, higher version.';

-- Before a tenant's versions are deleted, make its corpora start again above all of them. If a
-- version were used twice, what a slow request stored under it the first time would be served.
CREATE OR REPLACE FUNCTION askonce.retire_corpus_versions(namespace text, tenant text)
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    INSERT INTO askonce.version_floors AS floor
    SELECT askonce.mark_key('erased', namespace, tenant), coalesce(max(corpus.version), 0) + 1
    FROM askonce.corpus_versions AS corpus WHERE corpus.tenant = tenant AND corpus.namespace = namespace
    ON CONFLICT (key) DO UPDATE SET version = greatest(floor.version + 1, excluded.version);
END $$;
