"""Runs the server on loopback, in a thread of the test's process or as a command of its own."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import uvicorn

from askonce.admin.connection import Selection, opened
from askonce.admin.keys import DEFAULT_PERMISSIONS, create_key
from askonce.server.app import create_app
from askonce.server.settings import ServerSettings
from tests.support import WORDS

EMBEDDER = WORDS["embedder"]
WORDS_ENVIRONMENT = {
    "ASKONCE_EMBEDDER": f"{__name__}:EMBEDDER",
    "ASKONCE_THRESHOLD": str(WORDS["threshold"]),
    "ASKONCE_CHECK": "false",
}


@dataclass
class Running:
    url: str
    database_url: str
    process: subprocess.Popen | None = None

    def key(self, tenant="acme", permissions=DEFAULT_PERMISSIONS, namespace="default"):
        """A new key's secret. A tenant of None stands for all."""
        with opened(self.database_url) as connection:
            return create_key(connection, Selection(namespace, tenant), permissions)

    def client(self, key=None, **options):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        # The server speaks plain HTTP, and loading the certificates would take longer than a test.
        return httpx.Client(base_url=self.url, headers=headers, timeout=30, verify=False, **options)


@contextmanager
def in_thread(database_url, **settings):
    """It matches by shared words, with no model, unless the settings say otherwise."""
    app = create_app(ServerSettings(database_url=database_url, **WORDS | settings))
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_config=None, lifespan="on"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.005)
    try:
        port = server.servers[0].sockets[0].getsockname()[1]
        yield Running(f"http://127.0.0.1:{port}", database_url)
    finally:
        server.should_exit = True
        thread.join(30)


@contextmanager
def as_command(database_url, *arguments, environment=WORDS_ENVIRONMENT, **popen):
    """Runs `askonce serve`, which takes a second or two to start."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-c", "from askonce.cli import main; main()", "serve"]
    variables = os.environ | environment | {"ASKONCE_DATABASE_URL": database_url}
    process = subprocess.Popen([*command, "--port", str(port), *arguments], env=variables, **popen)
    try:
        running = Running(f"http://127.0.0.1:{port}", database_url, process)
        with running.client() as client:
            while not _answers(client):
                assert process.poll() is None, "the server ended as it started"
                time.sleep(0.05)
        yield running
    finally:
        process.terminate()
        process.wait(60)


def _answers(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False
