"""The console's pages that only read: the overview, the search, and one answer with its hits."""

import re
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from askonce.admin.connection import Record
from askonce.admin.entries import describe_entry, describe_hit, find_entries
from askonce.admin.report import read_report
from askonce.errors import UnavailableError, UnknownIdError
from askonce.results import Candidate
from askonce.server.access import Caller, QuestionReader, StatsReader
from askonce.server.console.rendering import link, page
from askonce.server.reading import Days, read
from askonce.validation import MAX_SOURCE_BYTES, checked_text

router = APIRouter()


_GONE = "This answer is not in the cache. It may have expired, or been purged or replaced."

_RESULTS = 25
_MOST_WORDS = 30
_MOST_SEARCH_BYTES = 10_000
_ID = re.compile(r"[0-9]{19}(-[0-9a-f]{16})?")


@router.get("/")
async def home() -> Response:
    return RedirectResponse(link(""))


@router.get("/console")
async def overview(
    request: Request, caller: StatsReader, tenant: str = "", days: Days = 7
) -> Response:
    selection, for_all = caller.selection(tenant or None), caller.key.tenant is None
    report = await read(caller, read_report, selection, days, wider_purges=for_all)
    return page(request, "overview.html", frame="frame.html", **report)


@router.get("/console/search")
async def search(
    request: Request,
    caller: QuestionReader,
    q: str = "",
    tenant: str = "",
    source: str = "",
    purged: int | None = None,
) -> Response:
    """`purged` is how many answers the action that led here has removed."""
    selection = caller.selection(tenant or None)
    q = checked_text("the search", q, _MOST_SEARCH_BYTES).strip()
    if _ID.fullmatch(q):
        kind = "hits" if "-" in q else "entries"
        return RedirectResponse(link(f"/{kind}/{q}", tenant=selection.tenant), 303)
    words = [word.strip('.,;:!?"“”') or word for word in q.split()[:_MOST_WORDS]]
    source = checked_text("source", source, MAX_SOURCE_BYTES)
    entries = await read(
        caller,
        find_entries,
        selection,
        words=words,
        source=source or None,
        answers_last=True,
        limit=_RESULTS,
    )
    return page(
        request,
        "search.html",
        q=q,
        words=words,
        source=source,
        selection=selection,
        entries=entries,
        has_more=len(entries) == _RESULTS,
        purged=purged,
    )


@router.get("/console/entries/{entry_id}")
async def entry(
    request: Request, caller: QuestionReader, entry_id: int, tenant: str = ""
) -> Response:
    found = await read(caller, describe_entry, caller.selection(tenant or None), entry_id)
    if found is None:
        raise UnknownIdError(_GONE)
    return page(request, "entry.html", entry=found)


@router.get("/console/hits/{hit_id}")
async def hit(
    request: Request,
    caller: QuestionReader,
    hit_id: str,
    tenant: str = "",
    done: Literal["blocked"] | None = None,
) -> Response:
    found = await read(caller, describe_hit, caller.selection(tenant or None), hit_id)
    if found is None:
        raise UnknownIdError(_GONE)
    now = await _if_asked_now(caller, found)
    return page(request, "hit.html", entry=found, hit_id=hit_id, now=now, done=done)


async def _if_asked_now(caller: Caller, hit: Record) -> Candidate | None:
    """How the hit's entry stands toward its question now, or None if this server cannot tell."""
    entry_id = int(hit["id"])
    try:
        candidates = await caller.cache.explain(hit["tenant"], hit["asked"], entry_id=entry_id)
    except (ValueError, UnavailableError):  # such as an entry that another embedder stored
        return None
    return next(each for each in candidates if each.entry_id == entry_id)
