"""The ASGI application. `create_app` makes it, and every request enters at `_Entrance`."""

import time
from collections.abc import Awaitable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from askonce.server import api, console, health
from askonce.server.access import CALLER, identify, presented_secret
from askonce.server.console import login
from askonce.server.errors import REFUSALS, error_response
from askonce.server.proxy import route as proxy
from askonce.server.service import Service
from askonce.server.settings import ServerSettings

_NEED_NO_KEY = (*health.PATHS, login.PATH)
_CALLER_HUNG_UP = 499  # as nginx logs it


def create_app(settings: ServerSettings) -> ASGIApp:
    """Check the set-up and load the models. Connections are opened by the ASGI lifespan."""
    service = Service(settings)
    return RequestBodyLimitMiddleware(_Entrance(service), int(settings.max_body_mb * 2**20))


def _routes(service: Service) -> FastAPI:
    routes = FastAPI(
        title="askonce",
        version=version("askonce"),
        lifespan=lambda _: service.running(),
        exception_handlers=dict.fromkeys(REFUSALS, _refuse),
        docs_url=None,
        redoc_url=None,
    )
    routes.state.service = service
    routes.include_router(health.router)
    routes.include_router(api.router)
    routes.include_router(console.router)
    return routes


async def _refuse(request: Request, error: Exception) -> Response:
    if console.has_page(request.scope["path"]):
        return console.error_page(request, error)
    return error_response(error)


def _route_of(scope: Scope) -> str:
    """Never a path as the caller wrote it, or callers could add series without end."""
    path: str = scope["path"]
    return path if path in proxy.ROUTES else getattr(scope.get("route"), "path", "")


class _Entrance:
    """Counts each request. It verifies the key before any route runs or reads the body."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._routes = _routes(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        started, status = time.perf_counter(), _CALLER_HUNG_UP

        def send_and_note(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            return await self._answer(scope, receive, send_and_note)
        except Exception:
            status = 500 if status == _CALLER_HUNG_UP else status
            raise
        finally:
            namespace = scope[CALLER].key.namespace if CALLER in scope else ""
            seconds = time.perf_counter() - started
            self._service.metrics.count_request(namespace, _route_of(scope), status, seconds)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] not in _NEED_NO_KEY:
                scope[CALLER] = await identify(self._service, await self._secret(scope))
            if scope["path"] in proxy.ROUTES:
                return await proxy.answer(scope, receive, send)
        except REFUSALS as error:
            refusal = await _refuse(Request(scope), error)
            return await refusal(scope, receive, send)
        return await self._routes(scope, receive, send)

    async def _secret(self, scope: Scope) -> str:
        if console.takes_login(scope["path"]):
            return await login.secret_of(self._service, scope)
        return presented_secret(scope["headers"])
