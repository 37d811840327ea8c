"""The ASGI application. `create_app` makes it, and every request enters at `_Entrance`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from askonce.server import api, console, health
from askonce.server.access import CALLER, identify, presented_secret
from askonce.server.console import login
from askonce.server.errors import EXPECTED, error_response
from askonce.server.service import Service
from askonce.server.settings import Settings

_NEED_NO_KEY = (*health.PATHS, login.PATH)
_REFUSALS = (*EXPECTED, HTTPException, RequestValidationError)


def create_app(settings: Settings) -> ASGIApp:
    """Check the set-up and load the models. Connections are opened by the ASGI lifespan."""
    service = Service(settings)
    entrance = _Entrance(service, _routes(service))
    return RequestBodyLimitMiddleware(entrance, int(settings.max_body_mb * 2**20))


def _routes(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running():
            yield

    routes = FastAPI(
        title="askonce",
        version=version("askonce"),
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(_REFUSALS, _refuse),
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


class _Entrance:
    """Verifies the key before any route runs, and so before any of the body is read."""

    def __init__(self, service: Service, routes: FastAPI) -> None:
        self._service = service
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in _NEED_NO_KEY:
            try:
                scope[CALLER] = await identify(self._service, await self._secret(scope))
            except EXPECTED as error:
                refusal = await _refuse(Request(scope), error)
                return await refusal(scope, receive, send)
        return await self._routes(scope, receive, send)

    async def _secret(self, scope: Scope) -> str:
        if console.takes_login(scope["path"]):
            return await login.secret_of(self._service, scope)
        return presented_secret(scope)
