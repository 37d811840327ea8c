-- Install pgvector if need be, and let the rest of this transaction find it wherever it lives.
DO $$ BEGIN
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'the database''s encoding cannot hold every question'
            USING HINT = 'Use a database created with ENCODING ''UTF8''.';
    END IF;
    BEGIN
        CREATE EXTENSION IF NOT EXISTS vector;
    EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file THEN
        RAISE 'pgvector is not installed in this database (%)', SQLERRM
            USING HINT = 'Have an administrator install it and run: CREATE EXTENSION vector;';
    END;
    PERFORM set_config('search_path', extnamespace::regnamespace::text, true)
    FROM pg_extension WHERE extname = 'vector';
    IF to_regtype('vector') IS NULL THEN
        RAISE 'this role may not use the schema that holds pgvector' USING HINT = format(
            'Have an administrator run: GRANT USAGE ON SCHEMA %s TO %I;',
            current_setting('search_path'), current_user);
    END IF;
END $$;
