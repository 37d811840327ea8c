-- How a purge and a write that race each other agree on their order.
--
-- A key is a hash of something that can be purged, such as one source of one tenant. A mark is a
-- row that says which transaction last purged under a key.
--
-- A purge locks its keys, marks them, and only then deletes. The delete is a later statement, so it
-- sees every write that got in first. A write takes a shared lock on each key that covers it, and is
-- refused if it cannot, or if it finds a mark that its miss could not see.

-- A NULL tenant stands for all of them. Two keys that collide cost a refused write at worst.
CREATE OR REPLACE FUNCTION askonce.mark_key(kind text, namespace text, tenant text, name text DEFAULT '')
RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(kind || ' ' || namespace || chr(1) || coalesce(tenant, '') || chr(1) || name, 0);

-- A write with many keys would fill the server's lock table, so it holds only this one lock, and
-- merely tests the others. In return, every purge waits for the large writes that are under way.
CREATE OR REPLACE FUNCTION askonce.large_writes_key() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN askonce.mark_key('large writes', '', NULL);

-- A plain DELETE on askonce.sources marks this key, since it may have meant a source with no row.
CREATE OR REPLACE FUNCTION askonce.source_deletes_key() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN askonce.mark_key('source deletes', '', NULL);

-- When the server last started or recovered from a crash. Transaction ids that a crash lost are given
-- out again, so a snapshot from before then cannot say which transactions came after it. If only one
-- backend crashes, the postmaster lives on, but the recovery resets the server's statistics.
CREATE OR REPLACE FUNCTION askonce.server_started() RETURNS timestamptz LANGUAGE sql STABLE
RETURN greatest(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time());

-- Make this transaction's commit wait for the disk, whatever the session asked for.
CREATE OR REPLACE FUNCTION askonce.commit_durably() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;

-- Keep writes under these keys out until this transaction ends, and make its commit durable.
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

CREATE OR REPLACE FUNCTION askonce.mark(namespace text, tenant text, keys bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.shut_out(namespace, tenant, keys);
    INSERT INTO askonce.marks AS mark (key) SELECT DISTINCT unnest(keys) ORDER BY 1
    ON CONFLICT (key) DO UPDATE
    SET marked_by = excluded.marked_by, marked_at = excluded.marked_at, seen_at = NULL
    WHERE mark.marked_by <> excluded.marked_by OR mark.seen_at IS NOT NULL;
END $$;

-- Why a write under these keys must be skipped, or NULL. A miss is a snapshot and a time.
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

-- Remove old marks. A mark is needed for an hour after its purge commits, which is how long a miss
-- stays valid. The time of that commit is not known, so the hour starts when a sweep first sees it.
CREATE OR REPLACE FUNCTION askonce.sweep_marks(batch bigint) RETURNS bigint LANGUAGE sql AS $$
    WITH seen AS (
        UPDATE askonce.marks SET seen_at = clock_timestamp() WHERE key = ANY (ARRAY(
            SELECT key FROM askonce.marks WHERE seen_at IS NULL
            LIMIT batch FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), removed AS (
        DELETE FROM askonce.marks WHERE key = ANY (ARRAY(
            SELECT key FROM askonce.marks WHERE seen_at < now() - interval '75 minutes'
            LIMIT batch FOR UPDATE SKIP LOCKED))
        RETURNING 1
    )
    SELECT (SELECT count(*) FROM seen) + (SELECT count(*) FROM removed)
$$;

-- While this is on, a DELETE is askonce's own, and the triggers for an operator's stay out of it.
CREATE OR REPLACE FUNCTION askonce.own_deletes(own boolean) RETURNS text LANGUAGE sql
RETURN set_config('askonce.own_deletes', own::text, true);
