-- What answers cost to make, and the models' prices. askonce.db.models explains the columns.

ALTER TABLE askonce.entries ADD cost jsonb;
ALTER TYPE askonce.new_entry ADD ATTRIBUTE cost jsonb;
ALTER TABLE askonce.embeddings ADD cost jsonb, ADD seconds double precision;
ALTER TABLE askonce.retrievals ADD cost jsonb, ADD seconds double precision;
ALTER TABLE askonce.answers ADD cost jsonb, ADD seconds double precision;

ALTER TABLE askonce.counters
    ADD model text NOT NULL DEFAULT '',
    ADD input_tokens bigint NOT NULL DEFAULT 0,
    ADD output_tokens bigint NOT NULL DEFAULT 0,
    ADD cached_tokens bigint NOT NULL DEFAULT 0,
    DROP CONSTRAINT counters_pkey,
    ADD CONSTRAINT counters_pkey
        PRIMARY KEY (tenant, namespace, hour, cache, language, prompt_version, outcome, reason, model);

CREATE TABLE askonce.prices (
    namespace text COLLATE "C" NOT NULL,
    model text NOT NULL,
    input double precision NOT NULL,
    output double precision NOT NULL,
    cached double precision NOT NULL,
    is_own boolean NOT NULL DEFAULT true,
    PRIMARY KEY (namespace, model)
);
