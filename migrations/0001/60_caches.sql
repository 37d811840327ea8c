-- The embedding, retrieval and answer caches. askonce.postgres.cache_models describes the columns.

CREATE TABLE askonce.embeddings (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    model_id text COLLATE "C" NOT NULL,
    model_version text COLLATE "C" NOT NULL,
    text_hash text COLLATE "C" NOT NULL,
    expires_at timestamptz,
    stored_at timestamptz NOT NULL,
    used_at timestamptz NOT NULL,
    size bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, namespace, model_id, model_version, text_hash)
) WITH (toast_tuple_target = 8160);  -- a vector that fits in a page stays in its row
ALTER TABLE askonce.embeddings ALTER value SET STORAGE EXTERNAL;  -- floats do not compress
CREATE INDEX embeddings_by_expiry ON askonce.embeddings (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE askonce.retrievals (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    corpus_version bigint NOT NULL,
    plan_hash text COLLATE "C" NOT NULL,
    corpus_ids text[] NOT NULL,
    expires_at timestamptz,
    stored_at timestamptz NOT NULL,
    used_at timestamptz NOT NULL,
    size bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, namespace, corpus_version, plan_hash)
);
CREATE INDEX retrievals_by_expiry ON askonce.retrievals (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX retrievals_by_corpus ON askonce.retrievals USING gin (corpus_ids) WITH (fastupdate = off);

CREATE TABLE askonce.answers (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    policy_version text COLLATE "C" NOT NULL,
    corpus_version bigint NOT NULL,
    plan_hash text COLLATE "C" NOT NULL,
    corpus_ids text[] NOT NULL,
    expires_at timestamptz,
    stored_at timestamptz NOT NULL,
    used_at timestamptz NOT NULL,
    size bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, namespace, policy_version, corpus_version, plan_hash)
);
CREATE INDEX answers_by_expiry ON askonce.answers (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX answers_by_corpus ON askonce.answers USING gin (corpus_ids) WITH (fastupdate = off);

CREATE TABLE askonce.corpus_versions (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    corpus_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (tenant, namespace, corpus_id)
);

CREATE TABLE askonce.version_floors (
    key bigint PRIMARY KEY,
    version bigint NOT NULL
);


-- Begin a write that depends on these models, corpora or policies. Returns NULL, or why it must
-- be skipped.
CREATE FUNCTION askonce.admit_cached(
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

-- A purge holds this lock to its very end. A sharded one shows in the log a moment before its rows
-- are gone, and this tells a process that its copies cannot be trusted yet.
CREATE FUNCTION askonce.unfinished_key(purged_by xid8) RETURNS bigint LANGUAGE sql STABLE
RETURN askonce.mark_key('unfinished', '', NULL, purged_by::text);

-- Begin a purge: refuse the writes that depend on these, and remove the similarity tier's
-- questions, which cite them as sources.
CREATE FUNCTION askonce.outdate_cached(namespace text, tenant text, VARIADIC dependencies text[])
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    dependency text;
BEGIN
    IF tenant IS NULL OR array_position(dependencies, NULL) IS NOT NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'no argument of this purge may be NULL';
    END IF;
    PERFORM pg_advisory_xact_lock(askonce.unfinished_key(pg_current_xact_id()));
    FOREACH dependency IN ARRAY dependencies LOOP  -- in the order given, against deadlocks
        PERFORM askonce.mark(
            namespace, tenant, ARRAY[askonce.mark_key('cached', namespace, tenant, dependency)]);
    END LOOP;
    PERFORM FROM askonce.entry_sources AS link
    WHERE link.source_id = ANY (dependencies) AND link.namespace = namespace AND link.tenant = tenant
    LIMIT 1;
    IF FOUND THEN
        PERFORM askonce.purge_sources(namespace, dependencies, tenant);
    END IF;
    PERFORM askonce.own_deletes(true);
END $$;

CREATE FUNCTION askonce.purge_model(namespace text, tenant text, model_id text, model_version text)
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

CREATE FUNCTION askonce.purge_corpus(namespace text, tenant text, corpus_id text)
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

CREATE FUNCTION askonce.purge_policy(namespace text, tenant text, policy_version text)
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


CREATE FUNCTION askonce.corpus_version(namespace text, tenant text, corpus_id text)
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

CREATE FUNCTION askonce.bump_corpus(namespace text, tenant text, corpus_id text)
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

-- Before a tenant's versions are deleted, make its corpora start again above all of them. A version
-- that came round again would revive what a slow request stored under it.
CREATE FUNCTION askonce.retire_corpus_versions(namespace text, tenant text)
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    INSERT INTO askonce.version_floors AS floor
    SELECT askonce.mark_key('erased', namespace, tenant), coalesce(max(corpus.version), 0) + 1
    FROM askonce.corpus_versions AS corpus WHERE corpus.tenant = tenant AND corpus.namespace = namespace
    ON CONFLICT (key) DO UPDATE SET version = greatest(floor.version + 1, excluded.version);
END $$;

CREATE FUNCTION askonce.corpus_version_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.retire_corpus_versions(OLD.namespace, OLD.tenant);
    RETURN OLD;
END $$;
CREATE TRIGGER corpus_version_deleted BEFORE DELETE ON askonce.corpus_versions FOR EACH ROW
WHEN (current_setting('askonce.own_deletes', true) IS DISTINCT FROM 'true')
EXECUTE FUNCTION askonce.corpus_version_deleted();


-- An operator's plain DELETE or TRUNCATE is a purge too. Processes learn of it from the purge log.
CREATE FUNCTION askonce.log_cached_delete(namespace text, tenant text, cache_table text)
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

CREATE FUNCTION askonce.cached_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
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

DO $$
DECLARE
    cache_table text;
BEGIN
    FOREACH cache_table IN ARRAY ARRAY['embeddings', 'retrievals', 'answers'] LOOP
        EXECUTE format(
            'CREATE TRIGGER cached_deleted AFTER DELETE ON askonce.%1$I FOR EACH ROW
            WHEN (current_setting(''askonce.own_deletes'', true) IS DISTINCT FROM ''true'')
            EXECUTE FUNCTION askonce.cached_deleted();
            CREATE TRIGGER cached_truncated BEFORE TRUNCATE ON askonce.%1$I
            EXECUTE FUNCTION askonce.cached_deleted()', cache_table);
    END LOOP;
END $$;
