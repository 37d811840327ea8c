"""One entry for each of the three caches."""

from askonce.caches import ChunkRef, Embedding, RequestContext

ACME, GLOBEX = RequestContext("acme"), RequestContext("globex")

MODEL = {"model_id": "bge", "model_version": "1"}
KEYS = {
    "embedding": {**MODEL, "text_hash": "h"},
    "retrieval": {"plan_hash": "h", "corpus_version": 0},
    "answer": {"plan_hash": "h", "corpus_version": 0, "policy_version": "p1"},
}
VALUES = {
    "embedding": Embedding([0.1, 0.2]),
    "retrieval": [ChunkRef("chunk", "document", "docs", 0.5)],
    "answer": b"an answer",
}
ALL = set(KEYS)


def put(caches, name, ctx=ACME, **options):
    corpus = {} if name == "embedding" else {"corpus_id": "docs"}
    getattr(caches, name).put(ctx, **{**KEYS[name], "value": VALUES[name], **corpus, **options})


def get(caches, name, ctx=ACME, **options):
    return getattr(caches, name).get(ctx, **{**KEYS[name], **options})


def fill(caches, ctx=ACME):
    for name in KEYS:
        put(caches, name, ctx)


def served(caches, ctx=ACME):
    """The names of the caches that hit."""
    return {name for name in KEYS if get(caches, name, ctx) == VALUES[name]}


def invalidate(caches, rule, ctx=ACME, **options):
    if rule == "model":
        return caches.embedding.invalidate_model(ctx, **MODEL, **options)
    if rule == "corpus":
        return caches.retrieval.invalidate_corpus(ctx, corpus_id="docs", **options)
    if rule == "policy":
        return caches.answer.invalidate_policy(ctx, policy_version="p1", **options)
    if rule == "bump":
        return caches.bump_corpus(ctx, corpus_id="docs", **options)
    return caches.erase_tenant(ctx, **options)


LEFT_BY = {
    "model": {"retrieval", "answer"},
    "corpus": {"embedding"},
    "policy": {"embedding", "retrieval"},
    "bump": {"embedding"},
    "erase": set(),
}
