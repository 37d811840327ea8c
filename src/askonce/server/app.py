"""The ASGI application. `create_app` makes it, and every request enters at `_Entrance`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from askonce.server import health
from askonce.server.access import CALLER, identify, presented_secret
from askonce.server.errors import EXPECTED, error_response
from askonce.server.service import Service
from askonce.server.settings import Settings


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

    async def refuse(_: Request, error: Exception) -> Response:
        return error_response(error)

    routes = FastAPI(
        title="askonce",
        version=version("askonce"),
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(EXPECTED, refuse),
        docs_url=None,
        redoc_url=None,
    )
    routes.state.service = service
    routes.include_router(health.router)
    return routes


def _needs_key(path: str) -> bool:
    """The console checks keys itself, since a browser cannot send one in a header."""
    return path not in health.PATHS and path != "/console" and not path.startswith("/console/")


class _Entrance:
    """Verifies the key before any route runs, and so before any of the body is read."""

    def __init__(self, service: Service, routes: FastAPI) -> None:
        self._service = service
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _needs_key(scope["path"]):
            try:
                scope[CALLER] = await identify(self._service, presented_secret(scope))
            except EXPECTED as error:
                return await error_response(error)(scope, receive, send)
        return await self._routes(scope, receive, send)
