"""The routes `get` and `put`. `miss_tokens.py` carries a miss from the first to the second."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from askonce.admin.keys import Permission
from askonce.costs import Cost
from askonce.errors import UnavailableError
from askonce.results import Answer, Reason
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import run_async
from askonce.semantic.put import put_or_refuse
from askonce.server.access import Caller, allowed
from askonce.server.api.bodies import RequestBody, ResponseBody, Tenant
from askonce.server.api.miss_tokens import miss_from, token_for

router = APIRouter(tags=["Answers"])


class Get(RequestBody):
    question: str = Field(examples=["Can I return sale items?"])
    tenant: Tenant = None
    language: str | None = None
    """The server's `language` setting by default."""
    prompt_version: str | None = None
    """The server's `prompt_version` setting by default."""
    context: Any = None
    """Any JSON value that must also be equal, such as the asker's role."""
    personal: bool = False
    """A personal question is neither looked up nor stored."""
    refresh: bool = False
    """Miss on purpose, so that `put` replaces the stored answer."""
    explain: bool = False
    """Fill in `matched_question` and `detail`. It takes the permission `questions`."""


class Found(ResponseBody):
    hit: bool
    reason: Reason
    """Why it hit or missed."""
    answer: str | None
    sources: list[str]
    metadata: dict[str, Any]
    hit_id: str | None
    """Keep this with the conversation, to report the hit if it was wrong."""
    entry_id: str | None
    """The entry that was served. On a miss, the nearest one that was turned down."""
    similarity: float | None
    """The cosine between the question and that entry's."""
    matched_question: str | None
    """That entry's question. It is another asker's words, so it is null without `explain`."""
    detail: str | None
    """What the match check said. It quotes that question, so the same holds."""
    token: str | None
    """On a miss, pass this to `put` within an hour. It is null if no answer could be stored."""


class Bill(RequestBody):
    model: str
    input_tokens: int
    output_tokens: int = 0
    cached_tokens: int = 0


class Put(RequestBody):
    token: str | None = Field(examples=["TOKEN"])
    """What `get` returned, from any copy of the server. It names the scope and the question."""
    answer: str = Field(examples=["Yes, within 14 days."])
    sources: list[str] | dict[str, str | None] = Field(examples=[["returns"]])
    """The ids of what the answer was built from, or each id with its content hash."""
    personal: bool = Field(examples=[False])
    """Whether the answer is about the asker. If so, it is not stored."""
    ttl_s: float | None = None
    """How many seconds it lives. The server's `ttl_s` setting by default."""
    metadata: dict[str, Any] | None = None
    """Comes back with every hit."""
    cost: Bill | None = None
    """What each hit saves: `model`, `input_tokens`, `output_tokens` and `cached_tokens`."""
    tokens: int = 0
    """In place of `cost`, if only the number of tokens is known."""


class Stored(ResponseBody):
    stored: bool
    reason: str | None
    """Why not, such as purged_since_miss or personal."""


@router.post("/get")
async def get(body: Get, caller: Annotated[Caller, allowed(Permission.GET)]) -> Found:
    """Find the answer to a question that means the same. If the database is down, it misses."""
    if body.explain:
        caller.require(Permission.QUESTIONS)
    scope = caller.scope(body.tenant, body.language, body.prompt_version)
    result = await caller.cache.get(
        scope, body.question, context=body.context, personal=body.personal, refresh=body.refresh
    )
    return Found(
        hit=result.hit,
        reason=result.reason,
        answer=result.answer,
        sources=list(result.sources),
        metadata=dict(result.metadata),
        hit_id=result.hit_id,
        entry_id=str(result.entry_id) if result.entry_id else None,  # JavaScript would round it
        similarity=result.similarity,
        matched_question=result.matched_question if body.explain else None,
        detail=result.detail if body.explain else None,
        token=await token_for(caller, result),
    )


@router.post("/put")
async def put(body: Put, caller: Annotated[Caller, allowed(Permission.PUT)]) -> Stored:
    """Store the answer to a miss.

    It is not stored if it must not be shared, if anything that it depends on was purged or
    refreshed since the miss, or if the database is down. None of those is an error.
    """
    answer = Answer(
        body.answer,
        sources=body.sources,
        personal=body.personal,
        ttl_s=body.ttl_s,
        metadata=body.metadata,
        tokens=body.tokens,
        cost=Cost(**body.cost.model_dump()) if body.cost else None,
    )
    if body.token is None:
        return Stored(stored=False, reason="no_token")
    try:
        miss = await miss_from(caller, body.token)
    except UnavailableError:
        return Stored(stored=False, reason=Reason.DATABASE_UNAVAILABLE)
    refusal = await run_async(steps_of(caller.cache, put_or_refuse, miss, answer))
    return Stored(stored=refusal is None, reason=refusal)
