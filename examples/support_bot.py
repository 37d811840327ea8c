"""A support bot that answers from help articles, and forgets an answer when its article changes.

Set ASKONCE_DATABASE_URL and OPENAI_API_KEY, run `askonce db upgrade`, and then:

    uvicorn examples.support_bot:app --workers 2
    curl -X PUT localhost:8000/acme/articles/returns --json '{"text": "Return it within 30 days."}'
    curl localhost:8000/acme/ask --json '{"question": "How do I return an item?"}'

A real service would take the tenant from the caller's login, and let only staff edit.
"""

import os
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException, Path
from openai import AsyncOpenAI
from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

from askonce import Answer, AsyncSemanticCache, make_scope

MODEL = "gpt-5-mini"
PROMPT = "Answer from these help articles alone. If they do not say, say so.\n\n{articles}"
PROMPT_VERSION = "support-v1"  # change it with the model or the prompt

CREATE = text("""
    CREATE TABLE IF NOT EXISTS articles (tenant text, id text, body text, PRIMARY KEY (tenant, id))
""")
SAVE = text("""
    INSERT INTO articles VALUES (:tenant, :id, :body)
    ON CONFLICT (tenant, id) DO UPDATE SET body = excluded.body
    RETURNING xmax = 0 AS is_new
""")
SEARCH = text("""
    SELECT id, body FROM articles,
        CAST(replace(plainto_tsquery('english', :question)::text, ' & ', ' | ') AS tsquery) AS words
    WHERE tenant = :tenant AND to_tsvector('english', body) @@ words
    ORDER BY ts_rank(to_tsvector('english', body), words) DESC LIMIT 3
""")

Name = Annotated[str, Path(pattern=r"^[a-z0-9-]{1,64}$")]
Text = Annotated[str, Body(embed=True, max_length=20_000, pattern=r"^\s*[^\s\x00][^\x00]*$")]

url = make_url(os.environ["ASKONCE_DATABASE_URL"])
database = create_async_engine(url.set(drivername="postgresql+psycopg"))
cache = AsyncSemanticCache()
model = AsyncOpenAI()


@asynccontextmanager
async def lifespan(_: FastAPI):
    async with database.begin() as connection:
        await connection.execute(text("SELECT pg_advisory_xact_lock(1)"))  # workers start together
        await connection.execute(CREATE)
    async with cache, model:
        await cache.load_models()
        yield
    await database.dispose()


app = FastAPI(lifespan=lifespan)


@app.post("/{tenant}/ask")
async def ask(tenant: Name, question: Text):
    # Retrieval is inside `generate`, so a hit skips it, and an edit during it refuses the write.
    async def generate(question: str) -> Answer:
        async with database.connect() as connection:
            rows = await connection.execute(SEARCH, {"tenant": tenant, "question": question})
            articles = dict(rows.all())
        if not articles:
            return Answer("No help article covers that.", sources=[], personal=False, ttl_s=60)
        reply = await model.responses.create(
            model=MODEL,
            instructions=PROMPT.format(articles="\n\n".join(articles.values())),
            input=question,
        )
        if reply.status != "completed":
            raise HTTPException(502, "the model did not finish its answer")
        tokens = reply.usage.total_tokens
        return Answer(reply.output_text, sources=list(articles), personal=False, tokens=tokens)

    result = await cache.ask(make_scope(tenant, "en", PROMPT_VERSION), question, generate)
    return {
        "answer": result.answer,
        "sources": result.sources,
        "cached": result.hit,
        "worker": os.getpid(),
    }


@app.put("/{tenant}/articles/{id}")
async def save_article(tenant: Name, id: Name, text: Text):
    # One transaction: nobody can read the new text and still be served an answer from the old.
    async with database.begin() as connection:
        if await connection.scalar(SAVE, {"tenant": tenant, "id": id, "body": text}):
            # No answer cites a new article yet, but it may improve any of them.
            purged = await cache.invalidate_tenant(tenant, connection=connection)
        else:
            purged = await cache.invalidate_source(id, tenant=tenant, connection=connection)
    return {"purged": purged}
