-- The views that operators read. They leave out the three caches' similarity entries.

CREATE OR REPLACE VIEW askonce.live_entries AS
SELECT namespace, tenant, language, prompt_version, id, question, answer, sources, metadata, hits,
    tokens, seconds, size, stored_at, used_at, expires_at, embedder, dimensions, context_hash,
    scope_key, cost
FROM askonce.entries WHERE kind = 'semantic' AND (expires_at > now() OR expires_at IS NULL);
COMMENT ON VIEW askonce.live_entries IS
    'The semantic cache''s unexpired entries, with their sources. Deleting a row purges it.';
COMMENT ON COLUMN askonce.live_entries.expires_at IS
    'NULL if it was stored under the application''s own clock, which alone can tell if it is live.';
COMMENT ON COLUMN askonce.live_entries.hits IS 'Written up to 30 seconds late, as is used_at.';

CREATE OR REPLACE VIEW askonce.source_dependants AS
SELECT namespace, tenant, source_id, coalesce(citing.entries, 0) AS entries,
    coalesce(citing.hits, 0) AS hits, content_hash, removed_at
FROM askonce.sources LEFT JOIN (
    SELECT link.namespace, link.tenant, link.source_id, count(*) AS entries,
        sum(entry.hits)::bigint AS hits
    FROM askonce.entry_sources AS link JOIN askonce.live_entries AS entry
        ON (entry.tenant, entry.scope_key, entry.id) = (link.tenant, link.scope_key, link.entry_id)
    GROUP BY link.namespace, link.tenant, link.source_id
) AS citing USING (namespace, tenant, source_id);
COMMENT ON VIEW askonce.source_dependants IS
    'Each source, with how many live entries a purge of it would remove, and their hits.';

CREATE OR REPLACE VIEW askonce.near_misses AS
SELECT entry.namespace, entry.tenant, entry.language, entry.prompt_version, entry.id,
    entry.stored_at, entry.question, nearest.question AS nearest_question, entry.nearest_id,
    entry.nearest_similarity AS similarity, entry.nearest_reason AS reason,
    entry.answer = nearest.answer AS same_answer
FROM askonce.entries AS entry JOIN askonce.entries AS nearest
    ON (nearest.tenant, nearest.scope_key, nearest.id)
        = (entry.tenant, entry.scope_key, entry.nearest_id)
WHERE entry.nearest_id IS NOT NULL;
COMMENT ON VIEW askonce.near_misses IS
    'Questions that were answered afresh because a check turned a close stored question down.';

CREATE OR REPLACE VIEW askonce.sizes AS
SELECT namespace, tenant, cache, count(*) FILTER (WHERE (expires_at <= now()) IS NOT TRUE) AS entries,
    count(*) FILTER (WHERE expires_at <= now()) AS expired, sum(size)::bigint AS bytes
FROM (
    SELECT namespace, tenant, 'semantic' AS cache, expires_at, size FROM askonce.entries
    WHERE kind = 'semantic'
    UNION ALL SELECT namespace, tenant, 'embedding', expires_at, size FROM askonce.embeddings
    UNION ALL SELECT namespace, tenant, 'retrieval', expires_at, size FROM askonce.retrievals
    UNION ALL SELECT namespace, tenant, 'answer', expires_at, size FROM askonce.answers
) AS stored GROUP BY namespace, tenant, cache;
COMMENT ON VIEW askonce.sizes IS
    'By tenant and cache: live entries, expired ones that await a sweep, and the bytes of both.';

CREATE OR REPLACE VIEW askonce.outcomes AS
SELECT namespace, tenant, language, prompt_version, cache, hour, outcome, reason,
    sum(calls)::bigint AS calls
FROM askonce.counters WHERE outcome NOT IN ('sample', 'spent')
GROUP BY namespace, tenant, language, prompt_version, cache, hour, outcome, reason;
COMMENT ON VIEW askonce.outcomes IS
    'By scope, cache, hour and reason: lookups (hit, miss) and writes (stored, skipped).';

CREATE OR REPLACE VIEW askonce.hit_rates AS
SELECT namespace, tenant, language, prompt_version, cache, hour, hits, lookups - hits AS misses,
    hits::double precision / nullif(lookups, 0) AS hit_rate
FROM (
    SELECT namespace, tenant, language, prompt_version, cache, hour, sum(calls)::bigint AS lookups,
        coalesce(sum(calls) FILTER (WHERE outcome = 'hit'), 0)::bigint AS hits
    FROM askonce.counters WHERE outcome IN ('hit', 'miss')
    GROUP BY namespace, tenant, language, prompt_version, cache, hour
) AS counted;
COMMENT ON VIEW askonce.hit_rates IS
    'Hits and misses by scope, cache and hour, summed over all instances and kept for 90 days.';

-- An audit or a sample is a hit that was generated afresh. So the gross figure includes what it
-- would have saved, and the net figure takes that off again. The net figure is then the difference
-- between the provider's bill without the cache and with it.
CREATE OR REPLACE VIEW askonce.savings_by_model AS
SELECT counted.namespace, tenant, language, prompt_version, cache, hour,
    nullif(counted.model, '') AS model, sum(calls)::bigint AS calls,
    sum(calls * (outcome = 'hit')::integer)::bigint AS hits,
    sum(tokens_saved)::bigint AS tokens_saved, sum(seconds_saved) AS seconds_saved,
    sum(dollars * (reason <> 'judge')::integer) AS dollars_gross,
    sum(dollars * (reason = 'audit')::integer) AS dollars_on_audits,
    sum(dollars * (reason = 'judge')::integer) AS dollars_on_judge,
    sum(dollars * CASE reason WHEN 'audit' THEN 0 WHEN 'judge' THEN -1 ELSE 1 END) AS dollars_saved
FROM askonce.counters AS counted LEFT JOIN LATERAL (
    -- An operator's price for gpt-4o also covers gpt-4o-2024-08-06, ahead of that one's list price.
    SELECT input, output, cached FROM askonce.prices AS known
    WHERE known.namespace = counted.namespace AND known.model = ANY (
        ARRAY[counted.model, regexp_replace(counted.model, '[-@]\d{4}-?\d\d-?\d\d$', '')])
    ORDER BY is_own DESC, length(known.model) DESC LIMIT 1
) AS price ON true, LATERAL (
    SELECT ((input_tokens - cached_tokens) * input + cached_tokens * cached + output_tokens * output)
        / 1e6 AS dollars
) AS priced
WHERE outcome IN ('hit', 'spent')
GROUP BY counted.namespace, tenant, language, prompt_version, cache, hour, counted.model;
COMMENT ON VIEW askonce.savings_by_model IS
    'By scope, cache, hour and model: dollars saved, net of audits and the judge. NULL if the model has no price.';

CREATE OR REPLACE VIEW askonce.savings AS
SELECT namespace, tenant, language, prompt_version, cache, hour, sum(hits)::bigint AS hits,
    sum(tokens_saved)::bigint AS tokens_saved, sum(seconds_saved) AS seconds_saved,
    sum(dollars_saved) AS dollars_saved,
    coalesce(sum(calls) FILTER (WHERE dollars_saved IS NULL), 0)::bigint AS unpriced_calls
FROM askonce.savings_by_model
GROUP BY namespace, tenant, language, prompt_version, cache, hour;
COMMENT ON VIEW askonce.savings IS
    'By scope, cache and hour: what the answers that hits served had cost. The dollars leave out unpriced calls.';

CREATE OR REPLACE FUNCTION askonce.wilson_bound(
    events double precision, trials double precision, z double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE
RETURN CASE WHEN trials > 0 THEN least(1, greatest(0,
    (events + z * z / 2 + z * sqrt(events * (trials - events) / trials + z * z / 4))
    / (trials + z * z))) END;
COMMENT ON FUNCTION askonce.wilson_bound IS
    'One end of the Wilson interval of events / trials. For 95%, z is -1.96 or 1.96.';

CREATE OR REPLACE VIEW askonce.wrong_hits AS
SELECT namespace, tenant, language, prompt_version, samples, disagreed,
    disagreed::double precision / nullif(samples, 0) AS estimate,
    askonce.wilson_bound(disagreed, samples, -1.96) AS low,
    askonce.wilson_bound(disagreed, samples, 1.96) AS high
FROM (
    SELECT namespace, tenant, language, prompt_version, sum(calls)::bigint AS samples,
        coalesce(sum(calls) FILTER (WHERE reason = 'disagreed'), 0)::bigint AS disagreed
    FROM askonce.counters WHERE outcome = 'sample' AND hour > now() - interval '7 days'
    GROUP BY namespace, tenant, language, prompt_version
) AS sampled;
COMMENT ON VIEW askonce.wrong_hits IS
    'By scope, over 7 days: the share of sampled hits that a fresh answer disagreed with, and its 95% interval.';

CREATE OR REPLACE VIEW askonce.recent_purges AS
SELECT purged_at, namespace, tenant, kind, target, entries, role, application
FROM askonce.purges ORDER BY purged_at DESC;
COMMENT ON VIEW askonce.recent_purges IS
    'Who purged what in the last 90 days, newest first. A NULL tenant stands for all of them.';
