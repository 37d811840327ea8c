"""What a client does with the three caches. Each public function is one operation.

The keys never change their versions, so only a purge or a replacement can retire a value.
"""

import time
from functools import partial

from askonce.caches import ChunkRef, Embedding, RequestContext
from tests.consistency.client import result_of

_L0_GRACE_S = 0.1  # what the guarantees allow after a replacement, or a purge that cannot wait
_CORPORA = ["help", "legal"]
_MODEL = {"model_id": "words", "model_version": "1"}
_REPLACEMENT_TTL_S = 300


class _Key:
    """A random key of one of the caches, and how that cache carries a token as a value."""

    def __init__(self, client):
        rng, workload = client.rng, client.workload
        name, tenant = rng.choice(workload.caches), rng.choice(workload.scopes)[0]
        corpus, topic = rng.choice(_CORPORA), rng.choice(workload.topics)
        hash = f"{corpus} {topic}"
        self.client, self.place = client, f"{name} {tenant} {hash}"
        self.own_target = f"replacement {self.place}"
        self.targets = [f"erasure {tenant}"]
        if name == "embedding":
            key, options = {**_MODEL, "text_hash": hash}, {}
            self.targets += [f"model {tenant}"]
            self.value = lambda token: Embedding(list(token.encode()))
            self.token = lambda value: bytes(map(int, value.vector)).decode()
        else:
            key, options = {"plan_hash": hash, "corpus_version": 0}, {"corpus_id": corpus}
            self.targets += [f"corpus {tenant} {corpus}", f"tenant {tenant}"]
            self.value = lambda token: [ChunkRef(token, "page", corpus, 1.0)]
            self.token = lambda value: value[0].chunk_id
        if name == "answer":
            key["policy_version"] = "p1"
            self.targets += [f"policy {tenant}"]
            self.value, self.token = str.encode, bytes.decode
        cache, ctx = getattr(client.caches, name), RequestContext(tenant)
        self._get = partial(cache.get, ctx, **key)
        self.put = partial(cache.put, ctx, **key, **options)
        self.get_or_compute = partial(cache.get_or_compute, ctx, **key, **options)

    async def get(self):
        started = time.monotonic()
        value = await result_of(self._get())
        return None if value is None else self.hit(value, started)

    def hit(self, value, started):
        self.client.saw("in the three caches", self.place, token := self.token(value), started)
        return token


async def get_then_put(client):
    key = _Key(client)
    if await key.get() is None:
        token = await client.build("by put in the three caches", key.place, key.targets)
        ttl_s = client.pick(client.workload.ttl_s)
        await result_of(key.put(value=key.value(token), ttl_seconds=ttl_s))
        # Of two puts the last one wins, so only those that begin from now on must replace this.
        client.wrote(token, ttl_s, {key.own_target: time.monotonic()})


async def get_or_compute(client):
    key, ttl_s = _Key(client), client.pick(client.workload.ttl_s)
    started, token, computed_at = time.monotonic(), None, None

    async def compute():
        nonlocal token, computed_at
        computed_at = time.monotonic()
        token = await client.build("by get_or_compute", key.place, key.targets)
        return key.value(token)

    value = await result_of(key.get_or_compute(compute=client.callback(compute), ttl_seconds=ttl_s))
    if token is None:
        key.hit(value, started)
    else:
        await client.sql("SELECT")  # raises if a crash may have lost a newer value meanwhile
        client.wrote(token, ttl_s, {key.own_target: computed_at})


async def replace(client):
    """This `put` follows no miss, so only the purges that begin after it must remove its value."""
    key = _Key(client)
    token = await client.build("as a replacement", key.place, [])
    started = time.monotonic()
    await result_of(key.put(value=key.value(token), ttl_seconds=_REPLACEMENT_TTL_S))
    depends = dict.fromkeys([key.own_target, *key.targets], time.monotonic())
    client.wrote(token, _REPLACEMENT_TTL_S, depends)
    if await key.get() == token:  # `put` does not say whether it was skipped
        client.purged("by a replacement", key.own_target, started, _L0_GRACE_S)


async def purge(client, how):
    caches, rng = client.caches, client.rng
    tenant, corpus = rng.choice(client.workload.scopes)[0], rng.choice(_CORPORA)
    ctx, target, started = RequestContext(tenant), f"corpus {tenant} {corpus}", time.monotonic()
    match how:
        case "of a corpus":
            call = caches.retrieval.invalidate_corpus(ctx, corpus_id=corpus)
        case "of a corpus, in a transaction":
            bump = partial(caches.bump_corpus, ctx, corpus_id=corpus, connection=client.database)
            return await client.purge_in_transaction(how, target, bump, _L0_GRACE_S)
        case "of a corpus, in SQL":
            call = client.sql("SELECT askonce.purge_corpus('default', %s, %s)", tenant, corpus)
        case "of a tenant, in SQL":
            call = client.sql("SELECT askonce.purge_scope('default', %s)", tenant)
            target = f"tenant {tenant}"
        case "of a policy":
            call = caches.answer.invalidate_policy(ctx, policy_version="p1")
            target = f"policy {tenant}"
        case "of a model":
            call, target = caches.embedding.invalidate_model(ctx, **_MODEL), f"model {tenant}"
        case "by erasing, through the three caches":
            call, target = caches.erase_tenant(ctx), f"erasure {tenant}"
    await result_of(call)
    return client.purged(how, target, started, _L0_GRACE_S if how.endswith("in SQL") else 0)
