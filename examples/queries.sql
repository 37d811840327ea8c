-- Queries to paste into psql, one at a time. They assume the namespace 'default'.
-- The read-only role can run all but the last four. Those purge, so here they are in a transaction
-- that is rolled back, in case someone runs the whole file.

-- == Is it working? ==

-- The hit rate of each cache, by day.
SELECT hour::date AS day, cache, sum(hits + misses) AS lookups,
    round(100 * sum(hits) / sum(hits + misses), 1) AS hit_percent
FROM askonce.hit_rates WHERE namespace = 'default'
GROUP BY day, cache ORDER BY day DESC, cache;

-- The scopes that miss most.
SELECT tenant, language, prompt_version, sum(misses) AS misses, sum(hits) AS hits
FROM askonce.hit_rates WHERE namespace = 'default' AND hour > now() - interval '1 day'
GROUP BY tenant, language, prompt_version ORDER BY misses DESC LIMIT 20;

-- Why lookups missed and answers were not stored. A reason that ends in `_unavailable` is an outage.
SELECT outcome, reason, sum(calls) AS calls FROM askonce.outcomes
WHERE namespace = 'default' AND outcome IN ('miss', 'skipped') AND hour > now() - interval '1 day'
GROUP BY outcome, reason ORDER BY calls DESC;

-- What each tenant saved in 30 days.
SELECT tenant, sum(tokens_saved) AS tokens, round(sum(dollars_saved)::numeric, 2) AS dollars,
    round(sum(seconds_saved)) AS seconds
FROM askonce.savings WHERE namespace = 'default' AND hour > now() - interval '30 days'
GROUP BY tenant ORDER BY tokens DESC;


-- == Is it right? ==

-- Scopes whose wrong-hit rate is over 2% with confidence, which suits an alert.
SELECT tenant, language, prompt_version, samples, estimate, low, high
FROM askonce.wrong_hits WHERE namespace = 'default' AND low > 0.02;

-- Sampled hits that a fresh answer disagreed with.
SELECT sample.question AS asked, entry.question AS matched, entry.answer, sample.fresh_answer
FROM askonce.samples AS sample JOIN askonce.live_entries AS entry
    ON (entry.tenant, entry.scope_key, entry.id) = (sample.tenant, sample.scope_key, sample.entry_id)
WHERE entry.namespace = 'default' AND NOT sample.agreed ORDER BY sample.sampled_at DESC LIMIT 20;

-- The least similar wordings that are being served.
SELECT known.similarity, known.question AS asked, entry.question AS matched
FROM askonce.paraphrases AS known JOIN askonce.live_entries AS entry
    ON (entry.tenant, entry.scope_key, entry.id) = (known.tenant, known.scope_key, known.entry_id)
WHERE entry.namespace = 'default' ORDER BY known.similarity LIMIT 20;

-- Misses that went on to get the very same answer, and so could have hit.
SELECT similarity, question, nearest_question, reason FROM askonce.near_misses
WHERE namespace = 'default' AND same_answer ORDER BY similarity DESC LIMIT 20;

-- Pairs that were reported as wrong.
SELECT reported_at, tenant, question, matched_question FROM askonce.wrong_pairs
WHERE namespace = 'default' ORDER BY reported_at DESC LIMIT 20;


-- == What is in it? ==

-- The most used answers.
SELECT hits, tenant, question, left(answer, 80) AS answer, sources FROM askonce.live_entries
WHERE namespace = 'default' ORDER BY hits DESC LIMIT 20;

-- The answers built from one document.
SELECT id, tenant, question, answer FROM askonce.live_entries
WHERE namespace = 'default' AND 'returns-policy' = ANY (sources);

-- The documents whose edits purge most.
SELECT tenant, source_id, entries, hits FROM askonce.source_dependants
WHERE namespace = 'default' ORDER BY entries DESC LIMIT 20;

-- Answers that cite nothing, which no purge by source reaches.
SELECT tenant, question, expires_at FROM askonce.live_entries
WHERE namespace = 'default' AND sources = '{}' ORDER BY hits DESC LIMIT 20;

-- Who takes the room.
SELECT namespace, tenant, cache, entries, pg_size_pretty(bytes) AS size
FROM askonce.sizes ORDER BY bytes DESC LIMIT 20;

-- Who purged what.
SELECT purged_at, tenant, kind, target, entries, role, application
FROM askonce.recent_purges WHERE namespace = 'default' LIMIT 20;


-- == Fixing it ==

BEGIN;

-- Count what a purge would remove.
SELECT askonce.purge_source('default', 'returns-policy', dry_run => true);

-- Purge a document's answers in one tenant.
SELECT askonce.purge_source('default', 'returns-policy', tenant => 'acme');

-- Purge the entries that any condition picks.
SELECT askonce.purge_entry(namespace, tenant, id)
FROM (
    SELECT namespace, tenant, id FROM askonce.live_entries
    WHERE namespace = 'default' AND question ILIKE '%refund%' ORDER BY id LIMIT 200
) AS picked;

-- Purge a retired prompt version in every tenant.
SELECT askonce.purge_scope('default', prompt_version => 'v1');

ROLLBACK;
