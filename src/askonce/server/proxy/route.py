"""One call through the proxy. `app.py` calls `answer` once it has verified the key.

This is plain ASGI, since FastAPI's routing would take longer than a hit.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from askonce.admin.keys import Permission
from askonce.integrations.chat import off_loop_if_large
from askonce.integrations.credentials import classify_headers
from askonce.integrations.exchange import HttpRequest, HttpResponse, encoded
from askonce.integrations.transport import HttpCache
from askonce.runtime.steps import Steps, resolved, run_async
from askonce.server.access import CALLER, Caller
from askonce.server.proxy.headers import caching_for, forwarded_headers, forwarded_query
from askonce.server.proxy.provider_state import Tags, parsed, refuse_stored_objects


class _Endpoint(NamedTuple):
    provider: str
    path: str  # below the provider's URL


_CHAT = _Endpoint("openai", "/chat/completions")
_RESPONSES = _Endpoint("openai", "/responses")
_MESSAGES = _Endpoint("anthropic", "/v1/messages")

# OpenAI's SDKs expect a base URL with /v1 and Anthropic's one without, so either works for both.
ROUTES = {
    prefix + each.path: each for each in (_CHAT, _RESPONSES, _MESSAGES) for prefix in ("", "/v1")
}


async def answer(scope: Scope, receive: Receive, send: Send) -> None:
    """Answer a request on one of the `ROUTES`. It raises a refusal only if nothing was sent."""
    caller: Caller = scope[CALLER]
    caller.require(Permission.PROXY)
    if scope["method"] != "POST":
        raise HTTPException(405, "This route takes only POST.", {"allow": "POST"})
    endpoint = ROUTES[scope["path"]]
    if (upstream := caller.service.upstreams.get(endpoint.provider)) is None:
        raise HTTPException(404, f"This server was started without --{endpoint.provider}-url.")
    url = upstream.url + endpoint.path + forwarded_query(scope["query_string"])
    headers = forwarded_headers(scope["headers"])
    with caching_for(caller, scope["headers"]) as options, suppress(ClientDisconnect):
        assert options.scope is not None
        body = await Request(scope, receive).body()
        tags = await _tags(caller, options.scope[0]) if endpoint is _RESPONSES else None
        # Entries belong to the tenant, whichever key asks. The identity also seals the ids of
        # the Responses API's hits, so there it is the tenant's secret.
        request = HttpRequest("POST", url, headers, body, tags.secret.hex() if tags else "")

        def forward(request: HttpRequest) -> Steps[HttpResponse]:
            vet = partial(_vetted, request, caller, tags)
            outgoing = yield from off_loop_if_large(len(request.body), vet)
            return (yield from resolved(upstream.send(outgoing, tags.add_to if tags else None)))

        async with _until_the_caller_hangs_up(receive):
            layer = HttpCache(caller.cache, streams_wait=True)
            await _respond(await run_async(layer.handle(request, forward)), send)


async def _tags(caller: Caller, tenant: str) -> Tags:
    purpose = json.dumps(["provider ids", caller.key.namespace, tenant])
    return Tags(await caller.service.seals.key(purpose), caller.may(Permission.PROVIDER_STATE))


def _vetted(request: HttpRequest, caller: Caller, tags: Tags | None) -> HttpRequest:
    """The request as it may go upstream. Raises if it may not."""
    if "only-if-cached" in classify_headers(request.headers).cache_control:
        raise HTTPException(504, "No answer is cached, and the request says only-if-cached.")
    fields = parsed(request.body)
    if not caller.may(Permission.PROVIDER_STATE):
        refuse_stored_objects(fields)
    if tags and tags.remove_from(fields):
        return request._replace(body=json.dumps(fields).encode())
    return request


@asynccontextmanager
async def _until_the_caller_hangs_up(receive: Receive) -> AsyncIterator[None]:
    """Cancel the block, and with it the call upstream, if the connection closes."""

    async def watch() -> None:
        await receive()  # The body has been read, so the only message left is the disconnection.
        deadline.reschedule(0)

    watcher = asyncio.create_task(watch())
    try:
        async with asyncio.timeout(None) as deadline:
            yield
    except TimeoutError:
        if not deadline.expired():
            raise
    finally:
        watcher.cancel()


async def _respond(response: HttpResponse, send: Send) -> None:
    status, headers, body = response.status, encoded(response.headers), response.body
    if isinstance(body, bytes):
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})
    headers.append((b"x-accel-buffering", b"no"))  # Otherwise nginx would hold the stream back.
    try:
        await send({"type": "http.response.start", "status": status, "headers": headers})
        while (chunk := await run_async(body.read())) is not None:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except HTTPException:
        return None  # The provider broke off. Leaving ours unfinished breaks it off for the caller.
    finally:
        await run_async(body.close())
    return await send({"type": "http.response.body"})
