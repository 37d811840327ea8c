"""The health checks, which are all that answers without a key."""

from fastapi import APIRouter, Request

from askonce.server.errors import HttpError

PATHS = ("/health", "/ready")

router = APIRouter(tags=["Health"])


@router.get("/health")
async def health() -> dict[str, str]:
    """Whether the server is up. It stays so without the database, and passes calls through."""
    return {"status": "ok"}


@router.get("/ready")
async def ready(request: Request) -> dict[str, str]:
    """Whether the server is up and its database answers."""
    if not request.app.state.service.keys.database_is_up:
        raise HttpError(503, "The database is unavailable.")
    return {"status": "ok"}
