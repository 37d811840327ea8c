"""What the console can change: marking a hit as wrong, and purging an answer or a source.

A purge first shows how much it would remove. Each action ends in a redirect, so that reloading the
page does not repeat it.
"""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from askonce.server.access import Caller, Purger, Reporter
from askonce.server.console.rendering import link, page

router = APIRouter()


class Target(BaseModel):
    """A tenant's entry, or one of its sources."""

    tenant: str | None = None
    entry_id: int | None = None
    source: str | None = None


@router.post("/console/mark-wrong")
async def mark_wrong(
    caller: Reporter, hit_id: Annotated[str, Form()], tenant: Annotated[str | None, Form()] = None
) -> Response:
    tenant = caller.tenant(tenant)
    if await caller.cache.report_wrong(hit_id, tenant=tenant) == "purged":
        return RedirectResponse(link("/search", tenant=tenant, purged=1), 303)
    return RedirectResponse(link(f"/hits/{hit_id}", tenant=tenant, done="blocked"), 303)


@router.get("/console/purge")
async def confirm_purge(
    request: Request, caller: Purger, target: Annotated[Target, Query()]
) -> Response:
    count = await _purge(caller, target, dry_run=True)
    tenant = caller.tenant(target.tenant)
    return page(request, "purge.html", target=target, tenant=tenant, count=count)


@router.post("/console/purge")
async def purge(caller: Purger, target: Annotated[Target, Query()]) -> Response:
    """The target is in the address, since a form's fields would change a source's line breaks."""
    count = await _purge(caller, target, dry_run=False)
    return RedirectResponse(link("/search", tenant=target.tenant, purged=count), 303)


async def _purge(caller: Caller, target: Target, *, dry_run: bool) -> int:
    tenant = caller.tenant(target.tenant)
    if target.entry_id is not None and target.source is None:
        return await caller.cache.invalidate_entry(target.entry_id, tenant=tenant, dry_run=dry_run)
    if target.source is not None and target.entry_id is None:
        return await caller.cache.invalidate_source(target.source, tenant=tenant, dry_run=dry_run)
    raise ValueError("A purge takes either an entry_id or a source.")
