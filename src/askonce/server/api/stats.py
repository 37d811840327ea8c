"""The route that gives what `askonce stats --json` prints."""

from fastapi import APIRouter

from askonce.admin.stats import Statistics, read_statistics
from askonce.server.access import StatsReader
from askonce.server.api.bodies import TenantOrAll
from askonce.server.reading import Days, read

router = APIRouter(tags=["Statistics"])


@router.get("/stats")
async def stats(caller: StatsReader, tenant: TenantOrAll = None, days: Days = 7) -> Statistics:
    """Hits, misses, savings and sizes over all copies. Other copies' counts are 5 seconds late."""
    return await read(caller, read_statistics, caller.selection(tenant), days)
