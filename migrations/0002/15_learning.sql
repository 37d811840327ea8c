CREATE TABLE askonce.examples (
    tenant text COLLATE "C" NOT NULL,
    scope_key uuid NOT NULL,
    id bigint NOT NULL,
    version bigint NOT NULL,
    group_id bigint NOT NULL,
    expected_group bigint,
    used_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    size bigint NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    language text NOT NULL,
    prompt_version text NOT NULL,
    question_key uuid NOT NULL,
    question text NOT NULL,
    sources text[] NOT NULL,
    ttl_s double precision NOT NULL,
    answer_hash bigint NOT NULL,
    sketch bit(512) NOT NULL,
    features double precision[],
    score double precision,
    requests double precision,
    first_vote boolean,
    agreed bigint,
    differed bigint,
    control boolean,
    risk_limit double precision,
    false_differ double precision,
    false_agree double precision,
    PRIMARY KEY (tenant, scope_key, id)
);
-- pgvector may be off the search path, so the column takes its type from the entries'.
DO $$ BEGIN
    EXECUTE format('ALTER TABLE askonce.examples ADD embedding %s NOT NULL', (
        SELECT atttypid::regtype FROM pg_attribute
        WHERE attrelid = 'askonce.entries'::regclass AND attname = 'embedding'));
END $$;
CREATE INDEX examples_by_version ON askonce.examples (tenant, scope_key, version);
CREATE INDEX examples_by_expiry ON askonce.examples (expires_at) WHERE expires_at IS NOT NULL;
