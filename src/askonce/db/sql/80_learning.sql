-- What a cache with a wrong-hit budget learns. semantic/learning calls these.
--
-- An example is only ever made from an entry that is locked at the time. `erase_tenant` deletes the
-- entries first, so it either waits for the example and then deletes it, or leaves none to make.

-- The version for a scope's next example. The caller holds the scope's lock, so versions commit in
-- order, and a process that asks for those above the last one it saw misses none.
CREATE OR REPLACE FUNCTION askonce.next_version(_tenant text, _scope_key uuid)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    latest bigint;
BEGIN
    SELECT max(version) INTO latest FROM askonce.examples
    WHERE tenant = _tenant AND scope_key = _scope_key;
    RETURN greatest(latest + 1, (date_part('epoch', clock_timestamp()) * 1e6)::bigint * 1024);
END $$;

-- Make each of these entries an example in a group of its own, and return how many that was.
-- It is kept as long as its entry, and at least a day. `learn` extends that if it was compared.
CREATE OR REPLACE FUNCTION askonce.add_examples(_tenant text, _scope_key uuid, ids bigint[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first_version bigint := askonce.next_version(_tenant, _scope_key);
    added bigint;
BEGIN
    INSERT INTO askonce.examples (
        tenant, scope_key, id, version, group_id, used_at, expires_at, size, namespace, language,
        prompt_version, question_key, question, sources, ttl_s, answer_hash, sketch, embedding)
    SELECT tenant, scope_key, id, first_version + array_position(ids, id), id, now(),
        greatest(expires_at, now() + interval '1 day'),
        600 + octet_length(question) + pg_column_size(sources) + 4 * dimensions, namespace, language,
        prompt_version, question_key, question, sources, ttl_s, hashtextextended(answer, 0), sketch,
        embedding
    FROM askonce.entries WHERE tenant = _tenant AND scope_key = _scope_key AND id = ANY (ids)
    FOR KEY SHARE SKIP LOCKED
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    RETURN added;
END $$;

-- Entries that no miss led to, such as warmed ones, took no time to generate and get no lesson. This
-- makes examples of them. Returns the newest entry that it looked at, and the oldest example.
CREATE OR REPLACE FUNCTION askonce.adopt_entries(_tenant text, _scope_key uuid, after bigint, most bigint)
RETURNS bigint[] LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    newest bigint;
    warmed bigint[];
    known bigint[];
    oldest bigint;
BEGIN
    SELECT max(id), array_agg(id) FILTER (WHERE seconds = 0) INTO newest, warmed FROM (
        SELECT id, seconds FROM askonce.entries
        WHERE tenant = _tenant AND scope_key = _scope_key AND id > after
        ORDER BY id DESC LIMIT most) AS newer;
    IF warmed IS NOT NULL THEN
        SELECT array_agg(id) INTO known FROM askonce.examples
        WHERE tenant = _tenant AND scope_key = _scope_key AND id > after;
        warmed := ARRAY(SELECT unnest(warmed) EXCEPT SELECT unnest(known));
    END IF;
    IF warmed <> '{}' THEN
        SET LOCAL synchronous_commit = off;
        PERFORM askonce.lock_scope(_scope_key);
        PERFORM askonce.add_examples(_tenant, _scope_key, warmed);
    END IF;
    SELECT min(id) INTO oldest FROM askonce.examples WHERE tenant = _tenant AND scope_key = _scope_key;
    RETURN ARRAY[coalesce(newest, after), oldest];
END $$;

-- Save one lesson: the entry's question as an example, with its observation if it has one.
CREATE OR REPLACE FUNCTION askonce.learn(
    _tenant text, _scope_key uuid, _id bigint, _missed_at double precision,
    joined bigint,  -- a member of the group that it joins
    merged bigint,  -- a member of another group that turned out to be the same one
    _expected_group bigint, first_id_to_keep bigint,
    _features double precision[], _score double precision, _requests double precision,
    _first_vote boolean, _agreed bigint, _differed bigint, _control boolean,
    _risk_limit double precision, _false_differ double precision, _false_agree double precision
) RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    own_group bigint;
    other_group bigint;
    first_version bigint;
    moved bigint[];
    kept_until timestamptz;
BEGIN
    SET LOCAL synchronous_commit = off;
    PERFORM askonce.lock_scope(_scope_key);
    -- An answer from before a refresh could bring the replaced answer back into its group.
    PERFORM FROM askonce.refreshes
    WHERE tenant = _tenant AND scope_key = _scope_key AND missed_at > to_timestamp(_missed_at);
    IF FOUND OR askonce.add_examples(_tenant, _scope_key, ARRAY[_id]) = 0 THEN
        RETURN;
    END IF;

    SELECT min(group_id) FILTER (WHERE id = joined), min(group_id) FILTER (WHERE id = merged)
    INTO own_group, other_group FROM askonce.examples
    WHERE tenant = _tenant AND scope_key = _scope_key AND id IN (joined, merged);
    IF _features IS NOT NULL OR own_group IS NOT NULL THEN
        kept_until := now() + interval '30 days';
    END IF;
    UPDATE askonce.examples SET group_id = coalesce(own_group, id), expected_group = _expected_group,
        expires_at = greatest(expires_at, kept_until),
        features = _features, score = _score, requests = _requests, first_vote = _first_vote,
        agreed = _agreed, differed = _differed, control = _control, risk_limit = _risk_limit,
        false_differ = _false_differ, false_agree = _false_agree
    WHERE tenant = _tenant AND scope_key = _scope_key AND id = _id;

    IF own_group <> other_group THEN  -- the older group keeps its id
        first_version := askonce.next_version(_tenant, _scope_key);
        SELECT array_agg(id) INTO moved FROM askonce.examples
        WHERE tenant = _tenant AND scope_key = _scope_key AND group_id = greatest(own_group, other_group);
        UPDATE askonce.examples
        SET group_id = least(own_group, other_group), version = first_version + array_position(moved, id)
        WHERE tenant = _tenant AND scope_key = _scope_key AND id = ANY (moved);
    END IF;
    IF first_id_to_keep > 0 THEN
        DELETE FROM askonce.examples
        WHERE tenant = _tenant AND scope_key = _scope_key AND id < first_id_to_keep;
    END IF;
END $$;

CREATE OR REPLACE VIEW askonce.learning AS
SELECT namespace, tenant, language, prompt_version, scope_key, count(*) AS examples,
    count(DISTINCT group_id) AS groups, count(features) AS observations,
    count(*) FILTER (WHERE requests > 1) AS audits,
    count(*) FILTER (WHERE requests > 1 AND differed >= agreed) AS audits_disagreed,
    (array_agg(risk_limit ORDER BY id DESC) FILTER (WHERE risk_limit IS NOT NULL))[1] AS risk_limit,
    (array_agg(false_differ ORDER BY id DESC) FILTER (WHERE risk_limit IS NOT NULL))[1] AS false_differ,
    (array_agg(false_agree ORDER BY id DESC) FILTER (WHERE risk_limit IS NOT NULL))[1] AS false_agree,
    max(used_at) AS learned_at
FROM askonce.examples GROUP BY namespace, tenant, language, prompt_version, scope_key;
COMMENT ON VIEW askonce.learning IS
    'By scope and context: what has been learned, the highest risk now served, and the comparator''s error rates.';
