-- Background work. None of it waits for a row, so it can never deadlock with a purge. Each
-- statement names one tenant, which lets a sharded database run it too.

-- Delete rows of a table by their position on disk. If a position has been reused since it was read,
-- another of that tenant's rows goes instead, which costs a miss.
CREATE OR REPLACE FUNCTION askonce.discard(cache_table regclass, tenants text[], places text[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    batch record;
    removed bigint;
    total bigint := 0;
BEGIN
    PERFORM askonce.own_deletes(true);
    FOR batch IN
        SELECT tenant, array_agg(place::tid) AS places
        FROM unnest(tenants, places) AS given (tenant, place) GROUP BY tenant
    LOOP
        EXECUTE format(
            'DELETE FROM %1$s WHERE tenant = $1 COLLATE "default" AND ctid = ANY (ARRAY(
                SELECT ctid FROM %1$s WHERE tenant = $1 COLLATE "default" AND ctid = ANY ($2)
                FOR UPDATE SKIP LOCKED))',
            cache_table) USING batch.tenant, batch.places;
        GET DIAGNOSTICS removed = ROW_COUNT;
        total := total + removed;
    END LOOP;
    PERFORM askonce.own_deletes(false);
    RETURN total;
END $$;

-- Record hits, and the bytes that paraphrases and samples added. This never extends a TTL.
CREATE OR REPLACE FUNCTION askonce.touch_entries(
    tenants text[], scope_keys uuid[], ids bigint[], new_hits bigint[], new_bytes bigint[],
    idle_s double precision[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    used record;
BEGIN
    SET LOCAL synchronous_commit = off;
    FOR used IN
        SELECT * FROM unnest(tenants, scope_keys, ids, new_hits, new_bytes, idle_s)
            AS given (tenant, scope_key, id, hits, bytes, idle_s)
    LOOP
        UPDATE askonce.entries
        SET used_at = greatest(used_at, now() - make_interval(secs => used.idle_s)),
            hits = hits + used.hits, size = size + used.bytes
        WHERE tenant = used.tenant AND scope_key = used.scope_key AND id = (
            SELECT id FROM askonce.entries
            WHERE tenant = used.tenant AND scope_key = used.scope_key AND id = used.id
            FOR NO KEY UPDATE SKIP LOCKED);
    END LOOP;
END $$;

-- Forget sources that no entry cites, unless a sync gave them a hash or removed them lately.
CREATE OR REPLACE FUNCTION askonce.sweep_sources(batch bigint)
RETURNS bigint LANGUAGE plpgsql SET lock_timeout = '100ms' SET enable_seqscan = on AS $$
DECLARE
    unused record;
    removed bigint := 0;
BEGIN
    PERFORM askonce.own_deletes(true);
    FOR unused IN EXECUTE
        'SELECT tenant, namespace, source_id FROM askonce.sources
        WHERE content_hash IS NULL AND (removed_at > now() - interval ''30 days'') IS NOT TRUE
        EXCEPT SELECT tenant, namespace, source_id FROM askonce.entry_sources LIMIT $1' USING batch
    LOOP
        -- A write that is about to cite the source holds one of these two locks.
        EXIT WHEN NOT pg_try_advisory_xact_lock(askonce.large_writes_key());
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(
            askonce.mark_key('source', unused.namespace, unused.tenant, unused.source_id));
        PERFORM FROM askonce.entry_sources WHERE source_id = unused.source_id
            AND namespace = unused.namespace AND tenant = unused.tenant LIMIT 1;
        CONTINUE WHEN FOUND;
        DELETE FROM askonce.sources WHERE source_id = unused.source_id
            AND namespace = unused.namespace AND tenant = unused.tenant AND content_hash IS NULL;
        removed := removed + FOUND::integer;
    END LOOP;
    PERFORM askonce.own_deletes(false);
    RETURN removed;
END $$;

-- Take or renew a lease unless another holds it. Returns its holder. NULL means "do not wait".
CREATE OR REPLACE FUNCTION askonce.claim(lease_key uuid, claimant uuid, seconds double precision)
RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    current_holder uuid;
BEGIN
    SELECT holder INTO current_holder FROM askonce.leases
    WHERE key = lease_key AND expires_at > now() AND holder IS DISTINCT FROM claimant;
    IF NOT FOUND THEN
        INSERT INTO askonce.leases AS lease
        VALUES (lease_key, claimant, now() + make_interval(secs => seconds))
        ON CONFLICT (key) DO UPDATE SET
            holder = CASE WHEN lease.expires_at <= now() THEN claimant ELSE lease.holder END,
            expires_at = CASE WHEN lease.expires_at <= now() OR lease.holder = claimant
                THEN excluded.expires_at ELSE lease.expires_at END
        RETURNING holder INTO current_holder;
    END IF;
    RETURN current_holder;
END $$;
