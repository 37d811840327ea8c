-- The semantic cache's tables. askonce.postgres.models says what each column is for.
--
-- Plans are made once, perhaps while a table is so small that every index looks as good as the
-- next. So each statement is left one index that it can use. A secondary index is partial, which
-- rules it out unless its first column is searched. A statement that means to use one compares the
-- tenant under another collation, which rules out the primary key.

CREATE TABLE askonce.entries (
    tenant text COLLATE "C" NOT NULL,
    scope_key uuid NOT NULL,
    id bigint NOT NULL,
    expires_at timestamptz,
    stored_at timestamptz NOT NULL,
    used_at timestamptz NOT NULL,
    hits bigint NOT NULL DEFAULT 0,
    size bigint NOT NULL,
    ttl_s double precision NOT NULL,
    clock_stored_at double precision,
    clock_id uuid,
    question_key uuid NOT NULL,
    sketch bit(512),
    embedding vector,
    answer text NOT NULL,
    question text NOT NULL,
    sources text[] NOT NULL,
    metadata jsonb,
    tokens bigint NOT NULL,
    seconds double precision NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    language text NOT NULL,
    prompt_version text NOT NULL,
    context_hash uuid,
    embedder text NOT NULL,
    dimensions bigint NOT NULL,
    nearest_id bigint,
    nearest_similarity double precision,
    nearest_reason text,
    PRIMARY KEY (tenant, scope_key, id) INCLUDE (sketch)
) WITH (
    -- A process with no hint reads sketches from the index alone, if vacuum has been there.
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_insert_scale_factor = 0.05
);
CREATE INDEX entries_by_question ON askonce.entries (question_key, id) WHERE question_key IS NOT NULL;
CREATE INDEX entries_by_expiry ON askonce.entries (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE askonce.sources (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    source_id text COLLATE "C" NOT NULL,
    content_hash text,
    removed_at timestamptz,
    PRIMARY KEY (tenant, namespace, source_id)
);

CREATE TABLE askonce.entry_sources (
    tenant text COLLATE "C" NOT NULL,
    scope_key uuid NOT NULL,
    entry_id bigint NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    source_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, scope_key, entry_id, source_id),
    FOREIGN KEY (tenant, scope_key, entry_id) REFERENCES askonce.entries ON DELETE CASCADE,
    CONSTRAINT entry_sources_source FOREIGN KEY (tenant, namespace, source_id)
        REFERENCES askonce.sources ON DELETE CASCADE
);
CREATE INDEX entry_sources_by_source ON askonce.entry_sources (source_id, namespace, tenant)
WHERE source_id IS NOT NULL;

CREATE TABLE askonce.paraphrases (
    tenant text COLLATE "C" NOT NULL,
    scope_key uuid NOT NULL,
    entry_id bigint NOT NULL,
    verdict_key uuid NOT NULL,
    pair_key uuid NOT NULL,
    question text NOT NULL,
    similarity double precision NOT NULL,
    PRIMARY KEY (tenant, scope_key, entry_id, verdict_key),
    FOREIGN KEY (tenant, scope_key, entry_id) REFERENCES askonce.entries ON DELETE CASCADE
);
CREATE INDEX paraphrases_by_verdict ON askonce.paraphrases (verdict_key, entry_id)
WHERE verdict_key IS NOT NULL;

CREATE TABLE askonce.samples (
    tenant text COLLATE "C" NOT NULL,
    scope_key uuid NOT NULL,
    entry_id bigint NOT NULL,
    sampled_at timestamptz NOT NULL,
    reason text NOT NULL,
    question text NOT NULL,
    similarity double precision NOT NULL,
    fresh_answer text NOT NULL,
    agreed boolean,
    PRIMARY KEY (tenant, scope_key, entry_id, sampled_at),
    FOREIGN KEY (tenant, scope_key, entry_id) REFERENCES askonce.entries ON DELETE CASCADE
);

CREATE TABLE askonce.wrong_pairs (
    tenant text COLLATE "C" NOT NULL,
    pair_key uuid NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    language text NOT NULL,
    question text NOT NULL,
    matched_question text NOT NULL,
    reported_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, pair_key)
);

CREATE TABLE askonce.settings (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    language text NOT NULL,
    prompt_version text NOT NULL,
    matcher text NOT NULL,
    threshold double precision NOT NULL CHECK (threshold BETWEEN -1 AND 1),
    cutoff double precision NOT NULL CHECK (cutoff BETWEEN 0 AND 1),
    applied_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, namespace, language, prompt_version, matcher)
);

CREATE TABLE askonce.counters (
    tenant text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    hour timestamptz NOT NULL,
    cache text NOT NULL,
    language text NOT NULL,
    prompt_version text NOT NULL,
    outcome text NOT NULL,
    reason text NOT NULL,
    calls bigint NOT NULL,
    tokens_saved bigint NOT NULL,
    seconds_saved double precision NOT NULL,
    PRIMARY KEY (tenant, namespace, hour, cache, language, prompt_version, outcome, reason)
);
CREATE INDEX counters_by_hour ON askonce.counters (hour);

CREATE TABLE askonce.marks (
    key bigint PRIMARY KEY,
    marked_by xid8 NOT NULL DEFAULT pg_current_xact_id(),
    marked_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    seen_at timestamptz
);

CREATE TABLE askonce.purges (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    purged_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    namespace text COLLATE "C" NOT NULL,
    tenant text COLLATE "C",
    kind text NOT NULL,
    target text,
    entries bigint NOT NULL,
    role text NOT NULL DEFAULT session_user,
    application text NOT NULL DEFAULT current_setting('application_name'),
    purged_by xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX purges_by_transaction ON askonce.purges (purged_by);
CREATE INDEX purges_by_time ON askonce.purges (purged_at);

-- Unlogged, so that taking one waits for no disk. A crash frees them all.
CREATE UNLOGGED TABLE askonce.leases (
    key uuid PRIMARY KEY,
    holder uuid,
    expires_at timestamptz NOT NULL
);
