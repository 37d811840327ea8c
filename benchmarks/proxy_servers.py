"""Starts the mock provider, `askonce serve` and LiteLLM's proxies, each with one worker."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from askonce.admin.connection import Selection, opened
from askonce.admin.keys import create_key

_LITELLM_KEY = f"sk-{secrets.token_hex(16)}"


@dataclass
class Contender:
    """`skip_headers` and `skip_fields` are how a request leaves this one's cache out."""

    url: str
    key: str
    health_path: str = "/health"
    skip_headers: dict = field(default_factory=dict)
    skip_fields: dict = field(default_factory=dict)


@contextmanager
def contenders(servers, litellm):
    """Gives them by name: "direct", "askonce", and "LiteLLM, " with each type of its cache."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        processes = []

        def start(*command, **variables):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            command = [*command, "--host", "127.0.0.1", "--port", str(port)]
            environment = os.environ | variables
            processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL))
            stack.callback(processes[-1].wait)
            stack.callback(processes[-1].terminate)
            return f"http://127.0.0.1:{port}"

        quietly = ("--lifespan", "off", "--log-level", "error", "--timeout-keep-alive", "600")
        mock = start(sys.executable, "-m", "uvicorn", "benchmarks.mock_provider:app", *quietly)
        serve = (sys.executable, "-c", "from askonce.cli import main; main()", "serve")
        ours = start(*serve, "--url", servers.url, "--openai-url", mock, OPENAI_API_KEY="mock")
        with opened(servers.url) as connection:
            key = create_key(connection, Selection(tenant="acme"))
        found = {
            "direct": Contender(mock, "mock"),
            "askonce": Contender(ours, key, skip_headers={"Askonce-Skip": "true"}),
        }
        for cache in _litellm_caches(servers.redis_port) if litellm else ():
            config = folder / f"{cache['type']}.yaml"
            config.write_text(json.dumps(_litellm_config(mock, cache)))
            url = start(litellm, "--config", config, LITELLM_LOCAL_MODEL_COST_MAP="True")
            skip = {"cache": {"no-cache": True, "no-store": True}}
            found[f"LiteLLM, {cache['type']}"] = Contender(
                url, _LITELLM_KEY, "/health/liveliness", skip_fields=skip
            )
        for contender, process in zip(found.values(), processes, strict=True):
            _wait_for(contender, process)
        yield found


def _litellm_caches(redis_port):
    semantic = {"similarity_threshold": 0.8, "redis_semantic_cache_embedding_model": "embedder"}
    return [
        {"type": "local"},
        {"type": "redis", "host": "127.0.0.1", "port": redis_port, "protocol": 2},
        {"type": "redis-semantic", "redis_url": f"redis://127.0.0.1:{redis_port}?protocol=2"}
        | semantic,
    ]


def _litellm_config(mock, cache):
    at_the_mock = {"api_base": f"{mock}/v1", "api_key": "mock"}
    return {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": f"openai/{model}", **at_the_mock}}
            for name, model in [("small", "gpt-4o-mini"), ("embedder", "text-embedding-3-small")]
        ],
        "litellm_settings": {"cache": True, "cache_params": cache, "telemetry": False},
        "general_settings": {"master_key": _LITELLM_KEY},
    }


def _wait_for(contender, process):
    while process.poll() is None:
        try:
            return httpx.get(contender.url + contender.health_path).raise_for_status()
        except httpx.TransportError:
            time.sleep(0.5)
    raise SystemExit(f"{process.args[0]} ended as it started.")
