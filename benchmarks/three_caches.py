"""Measures the three caches: hit rates, borrowed embeddings and speed. See docs/benchmarks.md."""

import asyncio
import itertools
import time
import uuid
from collections import Counter
from contextlib import AsyncExitStack
from functools import cache, partial
from pathlib import Path

import click
import numpy as np

from askonce import upgrade
from askonce.caches import (
    BlockingCaches,
    CachedEmbedder,
    Caches,
    ChunkRef,
    Embedding,
    MemoryEmbeddingCache,
    RequestContext,
    SemanticEmbeddingCache,
    plan_hash,
    text_hash,
)
from askonce.embedding import BundledEmbedder
from askonce.tables import read_rows
from benchmarks.questions import unit
from benchmarks.timing import race

TENANTS = [RequestContext(f"tenant-{number}") for number in range(3)]
CORPORA = list(itertools.product(TENANTS, ["manuals", "policies", "tickets"]))
CHUNKS, QUESTIONS, REQUESTS, STYLES = 300, 5_000, 6_000, 3
EDIT_EVERY, ROTATE_EVERY = 100, 500
PARETO_SHAPE = 1.16  # the 80/20 rule
MODEL = {"model_id": "minilm", "model_version": "1"}
BATCH = 1_000

embedder = BundledEmbedder()


@cache
def embed(text):
    return unit(embedder.embed([text])[0])


def column(file, name="question"):
    return list(dict.fromkeys(row[name] for row in read_rows(file, [name])))


class Application:
    """A RAG application whose results name what they were built from, so a stale one shows."""

    def __init__(self, texts, instances, flushed):
        self.instances, self.flushed = instances, flushed
        self.unused = iter(texts)
        self.chunks = {corpus: list(itertools.islice(self.unused, CHUNKS)) for corpus in CORPORA}
        self.vectors = {}
        self.edits, self.rotations, self.tally = Counter(), Counter(), Counter()

    async def ingest(self, corpus):
        def embed_all(texts):
            self.tally["embedding misses"] += len(texts)
            return list(map(embed, texts))

        self.tally["embedding calls"] += CHUNKS
        cached = CachedEmbedder(self.instances[0].embedding, embed_all, **MODEL)
        found = await cached.embed(corpus[0], self.chunks[corpus])
        self.vectors[corpus] = np.array([embedding.vector for embedding in found])

    async def edit(self, corpus, place):
        """Every other edit leaves the version alone, and so rests on the purge reaching L0."""
        (ctx, id), writer = corpus, self.instances[0]
        self.chunks[corpus][place] = next(self.unused)
        self.edits[corpus] += 1
        bump = writer.bump_corpus if self.edits[corpus] % 2 else writer.retrieval.invalidate_corpus
        await self.changed(ctx, partial(bump, ctx, corpus_id=id))
        await self.ingest(corpus)

    async def rotate(self, ctx):
        """Two versions take turns, so an answer that a purge left would be served again."""
        old = str(self.rotations[ctx] % 2)
        self.rotations[ctx] += 1
        invalidate = self.instances[0].answer.invalidate_policy
        await self.changed(ctx, partial(invalidate, ctx, policy_version=old))

    async def changed(self, ctx, apply_rule):
        if self.flushed is None:
            await apply_rule()
        else:
            await asyncio.gather(*map(self.instances[0].erase_tenant, self.flushed(ctx)))

    def search(self, corpus, question):
        scores = self.vectors[corpus] @ embed(question)
        edits = {"edits": self.edits[corpus]}
        best = np.argsort(-scores)[:5].tolist()
        return [ChunkRef(str(n), str(n // 10), corpus[1], float(scores[n]), edits) for n in best]

    async def ask(self, caches, corpus, question, style):
        (ctx, id), plan = corpus, {"corpus": corpus[1], "question": question}
        chunks = self.search(corpus, question)
        answer = f"{style} {self.rotations[ctx]} {chunks}".encode()
        shared = {"corpus_id": id, "corpus_version": await caches.corpus_version(ctx, corpus_id=id)}
        policy = {"policy_version": str(self.rotations[ctx] % 2)}
        for name, fresh, key in [
            ("retrieval", chunks, {"plan_hash": plan_hash(plan)}),
            ("answer", answer, {"plan_hash": plan_hash({**plan, "style": style}), **policy}),
        ]:

            async def compute(name=name, fresh=fresh):
                self.tally[f"{name} misses"] += 1
                return fresh

            got = await getattr(caches, name).get_or_compute(ctx, **shared, **key, compute=compute)
            self.tally[f"{name} calls"] += 1
            self.tally["stale"] += got != fresh


async def hit_rates(url, data, seed, strategy, **_):
    texts = column(data / "pool/questions.tsv")
    random = np.random.default_rng(seed)
    weights = np.arange(1, QUESTIONS + 1) ** (-1 / PARETO_SHAPE)
    asked = random.choice(QUESTIONS, REQUESTS, p=weights / weights.sum()).tolist()
    name, flushed = strategy
    async with AsyncExitStack() as stack:
        open_caches = partial(Caches, url, f"benchmark-{uuid.uuid4()}")
        instances = [await stack.enter_async_context(open_caches()) for _ in range(3)]
        app = Application(texts[QUESTIONS:], instances, flushed)
        for corpus in CORPORA:
            await app.ingest(corpus)
        app.tally.clear()
        for number, rank in enumerate(asked, 1):
            corpus, style = CORPORA[rank % len(CORPORA)], int(random.integers(STYLES))
            await app.ask(instances[1 + number % 2], corpus, texts[rank], style)
            if number % EDIT_EVERY == 0:
                await app.edit(CORPORA[random.integers(len(CORPORA))], random.integers(CHUNKS))
            if number % ROTATE_EVERY == 0:
                await app.rotate(TENANTS[random.integers(len(TENANTS))])
        await asyncio.gather(*map(instances[0].erase_tenant, TENANTS))
    rates = [
        f"{kind} {1 - app.tally[f'{kind} misses'] / app.tally[f'{kind} calls']:.1%}"
        for kind in ("embedding", "retrieval", "answer")
    ]
    click.echo(f"{name}: {', '.join(rates)}, stale results {app.tally['stale']}")


async def borrowing(data, **_):
    """Replays real rewordings. A loan is wrong if the lender's question has another answer."""
    rows = list(read_rows(data / "streams/comqa.tsv", ["question", "answer"]))
    texts, ctx = [row["question"] for row in rows], TENANTS[0]
    click.echo(f"{len(rows):,} sub-queries, exact hits {1 - len(set(texts)) / len(rows):.1%}")
    for threshold in (0.5, 0.7, 0.9):
        lender = SemanticEmbeddingCache(MemoryEmbeddingCache(), threshold=threshold)
        answers, hits, loans = {}, 0, []
        for text, row in zip(texts, rows, strict=True):
            found = await lender.get_semantic(ctx, **MODEL, text=text)
            hits += found is not None
            if found is None:
                answers[embed(text).tobytes()] = row["answer"]
                value = Embedding(embed(text))
                await lender.put(ctx, **MODEL, text_hash=text_hash(text), value=value, text=text)
            elif found.borrowed:
                wrong = answers[found.vector.tobytes()] != row["answer"]
                loans.append((wrong, found.vector @ embed(text)))
        wrong, cosine = np.mean(loans, axis=0)
        click.echo(
            f"threshold {threshold}: hits {hits / len(rows):.1%}, wrong loans {wrong:.1%}, "
            f"mean cosine to the true vector {cosine:.2f}"
        )

    pool, lender = (
        column(data / "pool/questions.tsv"),
        SemanticEmbeddingCache(MemoryEmbeddingCache()),
    )
    stored = {text_hash(text): text for text in pool[:100_000]}
    await lender.put_many(ctx, **MODEL, values=dict.fromkeys(stored, value), texts=stored)

    async def get_semantic(text):
        return await lender.get_semantic(ctx, **MODEL, text=text)

    [figure] = await race("", {"": get_semantic}, [(text,) for text in pool[100_000:102_000]])
    click.echo(f"get_semantic on 100,000 texts: {figure.value:.0f} µs, p99 {figure.p99:.0f} µs")


async def speed(url, data, seed, redis_port, dimensions, **_):
    """Every call starts from the text, and from a vector as a list of floats."""
    import redis
    from redisvl.extensions.cache.embeddings import EmbeddingsCache

    texts, ctx = column(data / "pool/questions.tsv")[: 8 * BATCH], TENANTS[0]
    vectors = np.random.default_rng(seed).normal(size=(len(texts), dimensions))
    vector_of = dict(zip(texts, unit(vectors).tolist(), strict=True))
    batches = [(texts[start : start + BATCH],) for start in range(0, len(texts), BATCH)]
    name, address = f"benchmark-{uuid.uuid4()}", {"host": "127.0.0.1", "port": redis_port}
    peer = EmbeddingsCache(
        name,
        redis_client=redis.Redis(**address, protocol=2),
        async_redis_client=redis.asyncio.Redis(**address, protocol=2),
    )

    async def compare(work, ours, theirs, requests):
        calls = {"askonce": ours, "RedisVL": theirs}
        a, b = await race(work, calls, requests, warm_up=len(requests) > BATCH)
        click.echo(
            f"{work}: askonce {a.value:,.1f} µs, RedisVL {b.value:,.1f} µs, "
            f"{b.value / a.value:.1f}x"
        )

    def get(text):
        return _hit(reader.embedding.get(ctx, **MODEL, text_hash=text_hash(text)))

    async def aget(text):
        return _hit(await reader._engine.embedding.get(ctx, **MODEL, text_hash=text_hash(text)))

    async def peer_aget(text):
        return _hit(await peer.aget(text, "minilm"))

    def get_many(some):
        _hit(all(reader.embedding.get_many(ctx, **MODEL, text_hashes=map(text_hash, some))))

    def put_many(some):
        values = {text_hash(text): Embedding(vector_of[text]) for text in some}
        reader.embedding.put_many(ctx, **MODEL, values=values)

    def peer_put_many(some):
        peer.mset([{"content": t, "model_name": "minilm", "embedding": vector_of[t]} for t in some])

    singles = [(text,) for text in texts[: 2 * BATCH]]
    try:
        with BlockingCaches(url, name) as reader:
            await compare("put 1,000", put_many, peer_put_many, batches)
        # A new instance has an empty L0, so its first pass is served by L1 and its second by L0.
        with BlockingCaches(url, name) as reader:
            mget = partial(peer.mget, model_name="minilm")
            await compare(
                "get 1,000 from L1", get_many, lambda some: _hit(all(mget(some))), batches
            )
        for form, ours, theirs in [
            ("blocking", get, lambda text: _hit(peer.get(text, "minilm"))),
            ("async", aget, peer_aget),
        ]:
            with BlockingCaches(url, name) as reader:
                await compare(f"get from L1, {form}", ours, theirs, singles)
                await compare(f"get from L0, {form}", ours, theirs, singles)
    finally:
        peer.clear()
        with BlockingCaches(url, name) as reader:
            began = time.perf_counter()
            removed = reader.embedding.invalidate_model(ctx, **MODEL)
            click.echo(f"invalidate {removed:,}: {(time.perf_counter() - began) * 1e3:.0f} ms")
            reader.erase_tenant(ctx)


def _hit(found):
    if not found:
        raise click.ClickException("a timed call missed")


RUNS = {
    "rules": partial(hit_rates, strategy=("three rules", None)),
    "flush-tenant": partial(hit_rates, strategy=("flush the tenant", lambda ctx: [ctx])),
    "flush-all": partial(hit_rates, strategy=("flush everything", lambda _: TENANTS)),
    "borrowing": borrowing,
    "speed": speed,
}


@click.command()
@click.option("--url", required=True, help="A scratch Postgres, over loopback TCP.")
@click.option("--redis-port", default=16379, help="A Redis on loopback, for RedisVL.")
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with pool/questions.tsv (question) and streams/comqa.tsv (question, answer).",
)
@click.option("--only", multiple=True, type=click.Choice(list(RUNS)))
@click.option("--dimensions", default=384, help="The width of the vectors that are timed.")
@click.option("--seed", default=0)
def main(only, **options):
    """Measure the embedding, retrieval and answer caches."""
    upgrade(options["url"])
    for name in only or RUNS:
        asyncio.run(RUNS[name](**options))


if __name__ == "__main__":
    main()
