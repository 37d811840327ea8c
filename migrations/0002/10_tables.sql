-- askonce.db.models says what each table and column is for.

CREATE TABLE askonce.revisions (
    revision text PRIMARY KEY,
    oldest_usable_by text NOT NULL
);
INSERT INTO askonce.revisions VALUES ('0002', '0002');

ALTER TABLE askonce.entries
    ADD kind text NOT NULL DEFAULT 'semantic',
    ADD context_free_key uuid;
ALTER TYPE askonce.new_entry ADD ATTRIBUTE context_free_key uuid;
CREATE INDEX entries_by_context_free_key ON askonce.entries (context_free_key)
WHERE context_free_key IS NOT NULL;
CREATE INDEX entries_by_dependency ON askonce.entries USING gin (sources) WITH (fastupdate = off)
WHERE kind <> 'semantic';

ALTER TABLE askonce.sources
    ADD hash_outdated boolean NOT NULL DEFAULT false,
    ADD old_hashes text[] NOT NULL DEFAULT '{}',
    ADD created_by xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX sources_by_creation ON askonce.sources (created_by) WHERE created_by IS NOT NULL;
CREATE INDEX sources_with_a_hash ON askonce.sources (source_id, namespace) WHERE content_hash IS NOT NULL;

ALTER TABLE askonce.wrong_pairs DROP CONSTRAINT wrong_pairs_pkey;
ALTER TABLE askonce.wrong_pairs ADD CONSTRAINT wrong_pairs_pkey PRIMARY KEY (tenant, pair_key, reported_at);

CREATE TABLE askonce.refreshes (
    tenant text COLLATE "C" NOT NULL,
    scope_key uuid NOT NULL,
    announced_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    namespace text COLLATE "C" NOT NULL,
    question_key uuid NOT NULL,
    question text NOT NULL,
    sketch bit(512),
    missed_at timestamptz NOT NULL,
    PRIMARY KEY (tenant, scope_key, announced_at)
);

ALTER TABLE askonce.embeddings ADD replaced_at timestamptz;
ALTER TABLE askonce.retrievals ADD replaced_at timestamptz;
ALTER TABLE askonce.answers ADD replaced_at timestamptz;
CREATE TABLE askonce.replacements (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    cache text NOT NULL,
    hashes text[],
    replaced_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    replaced_by xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX replacements_by_transaction ON askonce.replacements (replaced_by);

DROP FUNCTION askonce.store;  -- it comes back with more parameters
