"""The metrics, and the two health checks, which are all that answers without a key."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from askonce.server.access import StatsReader

PATHS = ("/health", "/ready")

router = APIRouter(tags=["Health"])


@router.get("/health")
async def health() -> dict[str, str]:
    """Whether the server is up."""
    return {"status": "ok"}


@router.get("/ready", responses={503: {"description": "It cannot verify keys."}})
async def ready(request: Request) -> dict[str, str]:
    """Whether the server can take calls.

    In an outage of the database it is `degraded`, and still ready, since it passes calls through.
    """
    keys = request.app.state.service.keys
    if not (keys.is_trusted or keys.is_idle):  # A health check must not wake the database.
        raise HTTPException(503, "The database is unavailable, so no key can be verified.")
    return {"status": "ok" if keys.database_is_up else "degraded"}


@router.get("/metrics", include_in_schema=False)
async def metrics(caller: StatsReader) -> Response:
    caller.require_all_tenants()  # The figures are sums over every tenant.
    text = await asyncio.to_thread(caller.service.metrics.text, caller.key.namespace)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
