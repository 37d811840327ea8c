"""The route that gives what `askonce stats --json` prints."""

from typing import Annotated

from fastapi import APIRouter, Query

from askonce.admin.keys import Permission
from askonce.admin.stats import Statistics, read_statistics
from askonce.server.access import Caller, allowed
from askonce.server.api.bodies import TenantOrAll
from askonce.server.reading import MOST_DAYS, read

router = APIRouter(tags=["Statistics"])


@router.get("/stats")
async def stats(
    caller: Annotated[Caller, allowed(Permission.STATS)],
    tenant: TenantOrAll = None,
    days: Annotated[int, Query(ge=1, le=MOST_DAYS, description="How far back to count.")] = 7,
) -> Statistics:
    """Hits, misses, savings and sizes over all copies. Other copies' counts are 5 seconds late."""
    return await read(caller, read_statistics, caller.selection(tenant), days)
