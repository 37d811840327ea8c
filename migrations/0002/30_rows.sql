-- Bring the rows that revision 0001 stored into line.

-- The three caches' similarity entries were told apart by a made-up prompt version and answer, and
-- cited their dependencies as if those were sources.
UPDATE askonce.entries
SET kind = CASE prompt_version WHEN '(answers)' THEN 'answer' ELSE 'retrieval' END,
    prompt_version = '', answer = ''
WHERE (prompt_version, answer) IN (
    ('(answers)', '(in askonce.answers)'), ('(retrievals)', '(in askonce.retrievals)'));
DELETE FROM askonce.entry_sources AS link USING askonce.entries AS entry
WHERE (link.tenant, link.scope_key, link.entry_id) = (entry.tenant, entry.scope_key, entry.id)
    AND entry.kind <> 'semantic';

-- A question whose spacing matters, such as a program, now has a key that includes that spacing.
-- This computes what `askonce.keys.with_spacing` does.
UPDATE askonce.entries
SET question_key = encode(substr(sha256(uuid_send(question_key)
    || convert_to(ltrim(rtrim(question, E' \t\r\n'), E'\r\n'), 'UTF8')), 1, 16), 'hex')::uuid
WHERE question ~ '  |[\t\r\n]' AND (
    ltrim(rtrim(question, E' \t\r\n'), E'\r\n') ~ '\n'
        AND ltrim(rtrim(question, E' \t\r\n'), E'\r\n') ~ '[][(){};<>#|`=:]|\n[ \t]*[-*] |\n[^\n]*\n[ \t]'
    OR substring(question FROM replace('QUOTE.*QUOTE', 'QUOTE',
        '(?:[]["`“”„«»(){}]|(?<![A-Za-z])''|''(?![A-Za-z]))')) ~ '  |[\t\r\n]');

-- A setting was tied to the exact weights of the match check. Now it outlives a retraining.
UPDATE askonce.settings
SET matcher = regexp_replace(matcher, ' \+ (model|words)-3-[0-9a-f]{12}$', ' + \1')
WHERE matcher ~ ' \+ (model|words)-3-65694042bb15$';
