"""Runs the application until it is told to stop. `askonce serve` calls this.

One worker is this process, under uvicorn. Several are forked by gunicorn, after the models have
been loaded, and it replaces any that dies.
"""

import gc
import logging
import os
import re
import shutil
import signal
import socket
import tempfile
from typing import Any

import uvicorn
from gunicorn.app.base import BaseApplication
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn_worker import UvicornWorker

from askonce.errors import SetupError
from askonce.server.settings import ServerSettings

log = logging.getLogger("askonce")

# A load balancer reuses a connection for up to a minute, and fails a call if we close it first.
_KEEP_ALIVE_S = 75
_TIME_TO_FLUSH_S = 15
_MOST_HEADER_BYTES = 128 * 1024
_OFFERS_HTTP2 = re.compile(rb"\r\nupgrade: *h2c(?=\r|\Z)", re.IGNORECASE)


def serve(settings: ServerSettings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    if settings.workers == 1:
        _run_here(settings)
    else:
        _run_workers(settings)


def _run_here(settings: ServerSettings) -> None:
    app, listener = _prepare(settings)
    # Uvicorn raises the signal again once it has stopped, which would look like a failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    config = uvicorn.Config(app, log_config=None, **_uvicorn_options(settings))
    uvicorn.Server(config).run([listener])


def _run_workers(settings: ServerSettings) -> None:
    parent = os.getpid()
    metrics_folder = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="askonce-")
    try:
        _Worker.CONFIG_KWARGS = _uvicorn_options(settings)
        _Workers(*_prepare(settings), settings).run()
    finally:
        if os.getpid() == parent:  # A worker that ends also comes through here.
            shutil.rmtree(metrics_folder, ignore_errors=True)


def _prepare(settings: ServerSettings) -> tuple[ASGIApp, socket.socket]:
    # This imports prometheus_client, which looks for the workers' folder as it is imported.
    from askonce.server.app import create_app

    log.info("Starting. The models are downloaded if this is their first use.")
    app = create_app(settings)
    # The collector would go through all that is loaded now, which pauses requests and makes each
    # worker copy the pages that it touches.
    gc.freeze()
    host, is_ipv6 = settings.host, ":" in settings.host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(f"Cannot listen on port {settings.port}: {error.strerror}") from None
    port = listener.getsockname()[1]
    log.info("Listening on http://%s:%d", f"[{host}]" if is_ipv6 else host, port)
    return app, listener


def _uvicorn_options(settings: ServerSettings) -> dict[str, Any]:
    return {
        "loop": "uvloop",
        "http": _Http,
        "ws": "none",
        "lifespan": "on",
        "access_log": False,  # A console's URL may hold a customer's words.
        "server_header": False,
        "timeout_keep_alive": _KEEP_ALIVE_S,
        "timeout_graceful_shutdown": settings.stop_timeout_s,
    }


class _Http(HttpToolsProtocol):
    """Uvicorn's fast parser, with two faults mended.

    It keeps headers of any size, before a key is checked. And it drops the body of a request that
    offers an upgrade to HTTP/2, as Java's HTTP client does by default.
    """

    _header_bytes: int | None = 0  # None while a body is being read

    def data_received(self, data: bytes | memoryview) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            head, blank_line, rest = bytes(data).partition(b"\r\n\r\n")
            data = _OFFERS_HTTP2.sub(b"", head) + blank_line + rest
        super().data_received(data)
        if (self._header_bytes or 0) > _MOST_HEADER_BYTES:
            self.send_400_response(f"The headers are over {_MOST_HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()


class _Worker(UvicornWorker):  # type: ignore[misc]
    """Gunicorn has no other way to pass options to uvicorn than a class of its own."""

    def handle_exit(self, *_: object) -> None:
        """Gunicorn passes SIGINT on as SIGQUIT, which uvicorn would ignore until it is killed."""
        signal.raise_signal(signal.SIGTERM)


class _Workers(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: ASGIApp, listener: socket.socket, settings: ServerSettings) -> None:
        self._app = app
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": settings.workers,
            "worker_class": _Worker,
            "graceful_timeout": settings.stop_timeout_s + _TIME_TO_FLUSH_S,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> ASGIApp:
        return self._app
