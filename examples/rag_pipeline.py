"""A small RAG pipeline on all three caches. Run it: python examples/rag_pipeline.py

It uses the bundled embedder, and a function that quotes a chunk stands in for the LLM.
"""

import asyncio
import re
import uuid
from collections import Counter

import numpy as np

from askonce.caches import CachedEmbedder, Caches, ChunkRef, Query, RequestContext, plan_hash
from askonce.embedding import BundledEmbedder

CORPUS = "help-centre"


class Pipeline:
    def __init__(self, caches: Caches, ctx: RequestContext):
        self.caches, self.ctx = caches, ctx
        self.policy = "show-emails"
        self.work = Counter()  # what the caches did not spare us
        self.index = []
        self.model = BundledEmbedder()
        self.embedder = CachedEmbedder(
            caches.embedding, self.embed, model_id=self.model.name, model_version="1"
        )

    async def ingest(self, documents: dict[str, str]):
        chunks = [(id, line) for id, text in documents.items() for line in text.splitlines()]
        embeddings = await self.embedder.embed(self.ctx, [line for _, line in chunks])
        self.index = list(zip(chunks, embeddings, strict=True))
        await self.caches.bump_corpus(self.ctx, corpus_id=CORPUS)

    async def rotate_policy(self, policy: str):
        old, self.policy = self.policy, policy
        await self.caches.answer.invalidate_policy(self.ctx, policy_version=old)

    async def ask(self, question: str) -> str:
        rest = {"corpus": CORPUS, "top_k": 1}
        key = {
            "plan_hash": plan_hash({**rest, "question": question}),
            "corpus_version": await self.caches.corpus_version(self.ctx, corpus_id=CORPUS),
            "corpus_id": CORPUS,
            "query": Query(question, "en", context=plan_hash(rest)),  # lets a paraphrase hit
            "personal": False,
        }
        policy = self.policy

        async def answer() -> bytes:
            chunks = await self.caches.retrieval.get_or_compute(
                self.ctx, **key, compute=lambda: self.search(question, rest["top_k"])
            )
            return self.generate(chunks, policy).encode()

        cached = await self.caches.answer.get_or_compute(
            self.ctx, **key, policy_version=policy, compute=answer
        )
        return cached.decode()

    def embed(self, texts: list[str]):
        self.work["embedded"] += len(texts)
        return self.model.embed(texts)

    async def search(self, question: str, top_k: int) -> list[ChunkRef]:
        self.work["searched"] += 1
        [asked] = await self.embedder.embed(self.ctx, [question])
        chunks = [
            ChunkRef(str(number), id, CORPUS, cosine(asked.vector, each.vector), {"text": line})
            for number, ((id, line), each) in enumerate(self.index)
        ]
        return sorted(chunks, key=lambda chunk: -chunk.score)[:top_k]

    def generate(self, chunks: list[ChunkRef], policy: str) -> str:
        self.work["generated"] += 1
        text = chunks[0].metadata["text"]
        return re.sub(r"\S+@\S+", "our support team", text) if policy == "hide-emails" else text


def cosine(a, b) -> float:
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


async def main():
    documents = {
        "returns": "Opened earphones can be returned within 14 days.\nRefunds take a week.",
        "contact": "To change your delivery address, write to help@example.com",
    }
    ctx = RequestContext(tenant_id=f"example-{uuid.uuid4()}")
    async with Caches() as caches:
        rag = Pipeline(caches, ctx)

        async def show(step: str, question: str):
            answer = await rag.ask(question)
            work = ", ".join(f"{what} {times}" for what, times in sorted(rag.work.items()))
            print(f"{step}: {answer} [{work or 'all cached'}]")
            rag.work.clear()

        await rag.ingest(documents)
        await show("First time", "Can I return opened earphones?")
        await show("Again", "Can I return opened earphones?")
        await show("Reworded", "Is it possible to return opened earphones?")

        await rag.ingest({**documents, "returns": documents["returns"].replace("14", "30")})
        await show("After an edit", "Can I return opened earphones?")

        await show("Another question", "How do I change my delivery address?")
        await rag.rotate_policy("hide-emails")
        await show("Under a new policy", "How do I change my delivery address?")
        await caches.erase_tenant(ctx)


if __name__ == "__main__":
    asyncio.run(main())
