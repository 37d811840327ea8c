"""Runs the application until it is told to stop. `askonce serve` calls this.

One worker is this process, under uvicorn. Several are forked by gunicorn, after the models have
been loaded, and it replaces any that dies.
"""

import logging
import socket

import uvicorn
from gunicorn.app.base import BaseApplication
from starlette.types import ASGIApp
from uvicorn_worker import UvicornWorker

from askonce.errors import SetupError
from askonce.server.app import create_app
from askonce.server.settings import Settings

log = logging.getLogger("askonce")

# A load balancer reuses a connection for up to a minute, and fails a call if we close it first.
_KEEP_ALIVE_S = 75
_TIME_TO_FLUSH_S = 15


def serve(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    app = create_app(settings)
    listener = _listen(settings.host, settings.port)
    host, port = listener.getsockname()[:2]
    log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    options = {
        "loop": "uvloop",
        "http": "httptools",
        "ws": "none",
        "lifespan": "on",
        "access_log": False,  # A console's URL may hold a customer's words.
        "server_header": False,
        "timeout_keep_alive": _KEEP_ALIVE_S,
        "timeout_graceful_shutdown": settings.stop_timeout_s,
    }
    if settings.workers == 1:
        uvicorn.Server(uvicorn.Config(app, log_config=None, **options)).run([listener])
    else:
        _Worker.CONFIG_KWARGS = options
        _Workers(app, listener, settings).run()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(f"Cannot listen on port {port} of {host}: {error.strerror}") from None


class _Worker(UvicornWorker):
    """Gunicorn has no other way to pass options to uvicorn than a class of its own."""


class _Workers(BaseApplication):
    def __init__(self, app: ASGIApp, listener: socket.socket, settings: Settings) -> None:
        self._app = app
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": settings.workers,
            "worker_class": _Worker,
            "graceful_timeout": settings.stop_timeout_s + _TIME_TO_FLUSH_S,
            "loglevel": "warning",
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> ASGIApp:
        return self._app
