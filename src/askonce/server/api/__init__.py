"""The cache API: the methods of `SemanticCache` as JSON over HTTP, for programs in any language.

Each route checks the caller's permission and tenant, calls the library, and shapes its reply. The
docstrings of routes and the descriptions of fields are what the OpenAPI page shows.
"""

from fastapi import APIRouter, Depends
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from askonce.server.api import answers, complaints, purges, stats
from askonce.server.api.bodies import Failure

_FAILURES = {
    "4XX": "The key or the request is wrong. The message says how.",
    "503": "The database is unavailable. It is safe to try again.",
}


class _Arguments(HTTPBearer):
    """Tells OpenAPI of the key, which `app.py` has verified, and refuses misplaced arguments."""

    async def __call__(self, request: HTTPConnection) -> None:
        # Ignoring `?dry_run=true`, or a tenant in a header, would purge more than was meant.
        if request.scope["method"] != "GET" and request.scope["query_string"]:
            raise ValueError("This route takes its arguments in a JSON body, and not in the URL.")
        if any(name.startswith(b"askonce-") for name, _ in request.scope["headers"]):
            raise ValueError("Askonce-* headers are for the proxy. The cache API takes none.")


router = APIRouter(
    prefix="/v1/cache",
    dependencies=[Depends(_Arguments(scheme_name="key"))],
    responses={code: {"model": Failure, "description": why} for code, why in _FAILURES.items()},
    generate_unique_id_function=lambda route: route.name,
)
for part in (answers, purges, complaints, stats):
    router.include_router(part.router)
