"""How the server says no. Any route may raise one of the `REFUSALS`, and gets this reply.

The body has the shape that both OpenAI's and Anthropic's SDKs read an error's message from.
"""

import json
import logging
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from askonce.errors import AskonceError, SetupError, UnknownIdError

log = logging.getLogger("askonce")

REFUSALS = (HTTPException, RequestValidationError, ValueError, AskonceError)

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
}
_NO_SUCH_ROUTE = (
    "There is nothing at this path. The proxy forwards only /v1/chat/completions, /v1/responses "
    "and /v1/messages, and /docs lists the cache API."
)
_MOST_FAULTS = 5
_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}


def status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        is_from_the_router = error.detail == "Not Found"
        return error.status_code, _NO_SUCH_ROUTE if is_from_the_router else error.detail
    if isinstance(error, RequestValidationError):
        return 400, "; ".join(map(_described, error.errors()[:_MOST_FAULTS]))
    if isinstance(error, ValueError):
        return 404 if isinstance(error, UnknownIdError) else 400, str(error)
    if isinstance(error, SetupError):  # An outage is logged where it is found.
        log.error("A request failed: %s", error)
    # The error's own words can name the database's host and role, which callers should not learn.
    return 503, "The cache's database or model is unavailable. The server's log says why."


def _described(fault: Any) -> str:
    """One fault in a request's arguments. It names the argument, and never quotes its value."""
    place, *path = fault["loc"]
    if fault["type"] == "json_invalid" or (place, path) == ("body", []):
        return "the body must be a JSON object, sent with 'Content-Type: application/json'"
    problem = "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{'.'.join(map(str, path))[:100]}: {problem}"


def error_response(error: Exception) -> Response:
    status, message = status_and_message(error)
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    body = json.dumps({"type": "error", "error": {"type": kind, "message": message}})
    headers = getattr(error, "headers", None) or _HEADERS.get(status)
    return Response(body, status, headers, "application/json")
