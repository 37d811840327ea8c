-- How a purge and a write that race each other agree on their order.
--
-- A purge locks a key for what it covers, leaves a mark under that key, and only then deletes, in
-- a later statement, whose snapshot holds every write that got in first. A write takes a shared
-- lock on each key that covers it, and is refused by any mark that its miss could not see.

-- A NULL tenant stands for all of them. Two keys that collide cost a refused write at worst.
CREATE FUNCTION askonce.mark_key(kind text, namespace text, tenant text, name text DEFAULT '')
RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(kind || ' ' || namespace || chr(1) || coalesce(tenant, '') || chr(1) || name, 0);

-- Keep writes under these keys out until this transaction ends, and make its commit durable.
CREATE FUNCTION askonce.shut_out(namespace text, tenant text, keys bigint[])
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
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    -- Postgres has room for a few thousand locks in all, so a bulk purge takes one wider lock.
    IF held + cardinality(keys) > 250 THEN
        keys := ARRAY[askonce.mark_key('all', namespace, CASE WHEN held < 500 THEN tenant END)];
    END IF;
    PERFORM pg_advisory_xact_lock(key) FROM unnest(keys) AS key ORDER BY key;
    PERFORM set_config('askonce.locks', (held + cardinality(keys))::text, true);
END $$;

CREATE FUNCTION askonce.mark(namespace text, tenant text, keys bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM askonce.shut_out(namespace, tenant, keys);
    INSERT INTO askonce.marks AS mark (key) SELECT DISTINCT unnest(keys) ORDER BY 1
    ON CONFLICT (key) DO UPDATE
    SET marked_by = excluded.marked_by, marked_at = excluded.marked_at, seen_at = NULL
    WHERE mark.marked_by <> excluded.marked_by OR mark.seen_at IS NOT NULL;
END $$;

-- Why a write under these keys must be skipped, or NULL. A miss is a snapshot and a time.
CREATE FUNCTION askonce.refusal(keys bigint[], missed pg_snapshot, missed_at timestamptz)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    covering bigint;
BEGIN
    FOREACH covering IN ARRAY keys LOOP
        IF NOT pg_try_advisory_xact_lock_shared(covering) THEN
            RETURN 'purge_in_progress';
        END IF;
    END LOOP;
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

-- A mark must outlive every miss that could not see it, however long its purge stayed open. So its
-- hour starts when a sweep first sees it.
CREATE FUNCTION askonce.sweep_marks(batch bigint) RETURNS bigint LANGUAGE sql AS $$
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
CREATE FUNCTION askonce.own_deletes(own boolean) RETURNS text LANGUAGE sql
RETURN set_config('askonce.own_deletes', own::text, true);
