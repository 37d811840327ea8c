"""What a client does with the semantic cache. Each public function is one operation."""

import time
from functools import cache, partial

import psycopg

from askonce import Answer, make_scope
from tests.consistency.client import result_of
from tests.support import bag_of_words

DOCUMENTS = ["billing", "delivery", "privacy", "returns", "sizes", "warranty"]
_APPENDICES = [f"appendix {number}" for number in range(24)]  # more than a write takes locks for
# With the embedder of `WORDS`, the wordings of one topic match each other and no other topic.
_WORDINGS = ["may I return these {}", "may I return these {} please", "these {} may I return"]
_FILLERS = [f"filler{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
_vector_of = cache(bag_of_words)

# One tenant's answers come from a search index that lags. No operation erases it or deletes its
# sources, since that would forget their content hashes.
_INDEXED = make_scope("hooli", "en", "v1")
_PAGES = ["home", "prices"]


def create_pages(url):
    """Each page has a version, which is its content hash, and those that the last syncs gave it."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP TABLE IF EXISTS pages")
        connection.execute(
            """CREATE TABLE pages AS SELECT id, 1 AS version, '{}'::integer[] AS synced
            FROM unnest(%s::text[]) AS id""",
            [_PAGES],
        )


class _Request:
    """A random question, and the answer that the client would give to it."""

    def __init__(self, client, how, scope=None):
        rng, workload = client.rng, client.workload
        self.client, self.how, self.answer = client, how, None
        self.scope = scope or rng.choice(workload.scopes)
        self.context, topic = rng.choice(workload.contexts), rng.choice(workload.topics)
        self.question = rng.choice(_WORDINGS).format(topic)
        self.place = " ".join([*self.scope, str(self.context), topic])
        self.label, self.refreshed_with = "", self.place
        if workload.learns:
            # Repeats must be rare, or nothing is left to learn. A refresh then stands against its
            # own question and that question's group, which the history cannot know.
            self.question = f"{topic} {topic} {' '.join(rng.sample(_FILLERS, 2))}"
            self.label, self.refreshed_with = topic, f"{self.place} {self.question}"
        self.started = time.monotonic()

    async def generate(self, _question=None):
        client, (tenant, _, prompt_version) = self.client, self.scope
        rng, versions = client.rng, {}
        if self.scope == _INDEXED:
            page = rng.choice(_PAGES)
            [(latest, synced)] = await client.sql(
                "SELECT version, synced FROM pages WHERE id = %s", page
            )
            versions[f"hash {page}"] = version = rng.choice([latest, latest, *synced])
            sources = {page: str(version)}
        else:
            sources = rng.sample(DOCUMENTS, rng.choice([0, 1, 1, 1, 2, 3]))
            if rng.random() < client.workload.share_with_many_sources:
                sources, self.how = sources + _APPENDICES, f"{self.how}, with many sources"
        targets = [
            *(
                f"source {owner} {id}"
                for id in sources
                for owner in (tenant, "*")
                if id in DOCUMENTS
            ),
            f"scope {' '.join(self.scope)}",
            f"prompt {prompt_version}",
            f"tenant {tenant}",
            f"erasure {tenant}",
            f"refresh {self.refreshed_with}",
        ]
        personal, ttl_s = rng.random() < 0.05, client.pick(client.workload.ttl_s)
        token = await client.build(
            self.how, self.place, targets, versions=versions, personal=personal, label=self.label
        )
        self.answer = Answer(token, sources=sources, personal=personal, ttl_s=ttl_s)
        return self.answer

    def hit(self, token, reason):
        self.client.saw(reason, self.place, token, self.started)

    def written(self):
        self.client.wrote(self.answer.text, self.answer.ttl_s)


async def ask(client, how="by ask", scope=None):
    request = _Request(client, how, scope)
    generate = client.callback(request.generate)
    result = await result_of(
        client.cache.ask(request.scope, request.question, generate, context=request.context)
    )
    if result.hit:
        request.hit(result.answer, result.reason)
    elif result.answer == request.answer.text:
        request.written()
    else:
        client.log.record("violation", rule="someone else's answer on a miss", token=result.answer)


async def ask_the_lagging_index(client):
    await ask(client, "from a lagging index", _INDEXED)


async def get_then_put(client, refresh=False):
    request = _Request(client, "by a refresh" if refresh else "by put")
    result = await result_of(
        client.cache.get(request.scope, request.question, context=request.context, refresh=refresh)
    )
    if result.hit:
        request.hit(result.answer, result.reason)
        return
    if await result_of(client.cache.put(result, await request.generate())) and refresh:
        client.purged("by a refresh", f"refresh {request.refreshed_with}", request.started)
    request.written()


async def refresh(client):
    await get_then_put(client, refresh=True)


async def lookup_then_store(client):
    request = _Request(client, "by store")
    scope, vector, context = request.scope, _vector_of(request.question), request.context
    if token := await result_of(client.cache.lookup(scope, vector, context=context)):
        request.hit(token, "by vector")
        return
    answer = await request.generate()
    stored = answer.text, answer.sources, answer.personal
    await result_of(
        client.cache.store(
            scope, request.question, vector, *stored, ttl_s=answer.ttl_s, context=context
        )
    )
    request.written()


async def purge(client, how):
    cache, rng = client.cache, client.rng
    scope, document = rng.choice(client.workload.scopes), rng.choice(DOCUMENTS)
    tenant, _, prompt_version = scope
    target, started = f"source {tenant} {document}", time.monotonic()
    invalidate = partial(cache.invalidate_source, document, tenant=tenant)
    delete = "DELETE FROM askonce.sources WHERE (tenant, source_id) = (%s, %s) RETURNING 1"
    match how:
        case "of a source":
            call = invalidate()
        case "of a source, in a transaction":
            joined = partial(invalidate, connection=client.database)
            return await client.purge_in_transaction(how, target, joined)
        case "of sources in all tenants":
            call = cache.invalidate_sources([rng.choice(DOCUMENTS), document])
            target = f"source * {document}"
        case "by DELETE":
            call = None
            if not await client.sql(delete, tenant, document):
                how = "by DELETE, which found no row"
        case "by DELETE, in a transaction":
            joined = partial(client.sql, delete, tenant, document)
            return await client.purge_in_transaction(how, target, joined)
        case "by sync":
            hashes = dict.fromkeys(DOCUMENTS + _APPENDICES, "first") | {document: str(started)}
            call = cache.sync_sources(hashes, tenant=tenant)
        case "of a scope":
            call, target = cache.invalidate_scope(scope), f"scope {' '.join(scope)}"
        case "of a prompt version":
            call = cache.invalidate_prompt_version(prompt_version)
            target = f"prompt {prompt_version}"
        case "of a tenant":
            call, target = cache.invalidate_tenant(tenant), f"tenant {tenant}"
        case "by erasing":
            call, target = cache.erase_tenant(tenant), f"erasure {tenant}"
    await result_of(call)
    return client.purged(how, target, started)


async def edit_a_page(client, how):
    """Edits take turns, or a late sync could declare an old hash to be the right one."""
    page, options = client.rng.choice(_PAGES), {"tenant": "hooli", "connection": client.database}
    async with client.transaction():
        await client.sql("LOCK pages IN EXCLUSIVE MODE")
        [(old_version,)] = await client.sql(
            "UPDATE pages SET version = version + 1 WHERE id = %s RETURNING version - 1", page
        )
        if how == "of a hash, by sync":
            hashes = await client.sql(
                "UPDATE pages SET synced = version || synced[:2] RETURNING id, version::text"
            )
            await result_of(client.cache.sync_sources(dict(hashes), **options))
        else:
            await result_of(client.cache.invalidate_source(page, **options))
    client.purged(how, f"hash {page}", old_version)
