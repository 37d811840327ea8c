-- Reports of wrong hits, and distinct terms. semantic/complaints.py calls these, and so can operators.

-- Writers of a tenant's reports and terms take turns, and never overlap with its erasure.
CREATE OR REPLACE FUNCTION askonce.lock_restrictions(namespace text, tenant text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF namespace IS NULL OR tenant IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the namespace and the tenant must not be NULL';
    END IF;
    PERFORM pg_advisory_xact_lock_shared(askonce.mark_key('all', namespace, tenant));
    PERFORM pg_advisory_xact_lock(askonce.mark_key('restrictions', namespace, tenant));
    PERFORM askonce.commit_durably();
END $$;

-- Taking turns makes a tenant's reports commit in the order of their times, so a process that asks
-- for those after the last one it saw misses none.
CREATE OR REPLACE FUNCTION askonce.save_report(
    _namespace text, _tenant text, _language text, _pair_key uuid, asked text, matched text
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest timestamptz;
BEGIN
    PERFORM askonce.lock_restrictions(_namespace, _tenant);
    PERFORM FROM askonce.wrong_pairs WHERE tenant = _tenant AND pair_key = _pair_key
        AND (question, matched_question) IN ((asked, matched), (matched, asked));
    IF NOT FOUND THEN
        SELECT max(reported_at) INTO latest FROM askonce.wrong_pairs
        WHERE namespace = _namespace AND tenant = _tenant;
        latest := greatest(clock_timestamp(), latest + interval '1 microsecond');
        INSERT INTO askonce.wrong_pairs (
            tenant, pair_key, namespace, language, question, matched_question, reported_at)
        VALUES (_tenant, _pair_key, _namespace, _language, asked, matched, latest);
    END IF;
END $$;

-- The id of a hit, as semantic/lookup.py writes it. The key is the paraphrase's verdict key, or the
-- entry's scope key for an exact repeat.
CREATE OR REPLACE FUNCTION askonce.hit_id(entry_id bigint, key uuid) RETURNS text LANGUAGE sql IMMUTABLE
RETURN entry_id::text || '-' || encode(substr(uuid_send(key), 1, 8), 'hex');

-- Like report_wrong, but returns NULL for an id that the tenant does not have.
CREATE OR REPLACE FUNCTION askonce.try_report_wrong(_namespace text, _tenant text, hit_id text)
RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    number numeric := substring(hit_id FROM '^([0-9]{1,19})-');
    _entry_id bigint := CASE WHEN number <= 9223372036854775807 THEN number END;
    entry record;
    served record;
BEGIN
    PERFORM askonce.lock_restrictions(_namespace, _tenant);
    SELECT scope_key, language, question INTO entry FROM askonce.entries
    WHERE tenant = _tenant AND id = _entry_id AND namespace = _namespace;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF hit_id <> askonce.hit_id(_entry_id, entry.scope_key) THEN
        FOR served IN
            SELECT verdict_key, pair_key, question, is_repeat FROM askonce.paraphrases
            WHERE tenant = _tenant AND scope_key = entry.scope_key AND entry_id = _entry_id
        LOOP
            EXIT WHEN hit_id = askonce.hit_id(_entry_id, served.verdict_key);
        END LOOP;
        IF hit_id IS DISTINCT FROM askonce.hit_id(_entry_id, served.verdict_key) THEN
            RETURN NULL;
        END IF;
        PERFORM askonce.save_report(
            _namespace, _tenant, entry.language, served.pair_key, served.question, entry.question);
        IF NOT served.is_repeat THEN
            RETURN 'blocked';
        END IF;
    END IF;
    PERFORM askonce.purge_entry(_namespace, _tenant, _entry_id);
    RETURN 'purged';
END $$;

CREATE OR REPLACE FUNCTION askonce.report_wrong(namespace text, tenant text, hit_id text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text := askonce.try_report_wrong(namespace, tenant, hit_id);
BEGIN
    IF outcome IS NULL THEN
        RAISE no_data_found USING
            MESSAGE = format('the tenant %L has no hit with the id %L', tenant, left(hit_id, 40)),
            HINT = 'An id lasts until its entry expires, or is purged, replaced or evicted.';
    END IF;
    RETURN outcome;
END $$;
COMMENT ON FUNCTION askonce.report_wrong IS
    'Report a hit as wrong. Its pair of questions is ''blocked'', or the entry of a repeat is ''purged''.';

CREATE OR REPLACE FUNCTION askonce.set_distinct_terms(namespace text, tenant text, terms text[])
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    IF terms IS NULL OR array_ndims(terms) > 1 OR cardinality(terms) > 10000 OR EXISTS (
        SELECT FROM unnest(terms) AS term WHERE (term ~ '\S' AND octet_length(term) <= 256) IS NOT TRUE)
    THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'terms must be a list of at most 10,000 terms, each not blank and of at most 256 bytes';
    END IF;
    PERFORM askonce.lock_restrictions(namespace, tenant);
    DELETE FROM askonce.distinct_terms AS old WHERE old.tenant = tenant AND old.namespace = namespace;
    IF terms <> '{}' THEN
        INSERT INTO askonce.distinct_terms (tenant, namespace, terms) VALUES (tenant, namespace, terms);
    END IF;
END $$;
COMMENT ON FUNCTION askonce.set_distinct_terms IS
    'Replace the terms that are never interchangeable in a tenant. An empty list removes them.';
