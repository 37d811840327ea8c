"""Fetching and converting, in new processes whose hub is a loopback server with no models."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from askonce.embedding import BundledEmbedder
from askonce.inference import load_transformer

MODEL = BundledEmbedder().hub_model
FOLDER = f"models--{MODEL.repo_id.replace('/', '--')}"
LOAD = f"""
import logging, os
from askonce.inference import HubModel, load_transformer
logging.basicConfig(level="INFO")
print(load_transformer({MODEL!r}).run("hello", 8)[0][:3], os.environ["ORT_DISABLE_TELEMETRY"])
"""


class EmptyHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.send_error(404)

    do_GET = do_HEAD


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(hub, tmp_path):
    """Start a process that has the downloaded files but has converted nothing."""
    load_transformer(MODEL)
    MODEL.fetch("model.safetensors")

    def start(code=LOAD, **changes):
        environment = {
            **{key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"},
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            **changes,
        }
        return subprocess.Popen(
            [sys.executable, "-c", code],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def output_of(process):
    return process.communicate(timeout=120)[0]


def test_processes_starting_together_convert_once_and_call_nobody(start, hub):
    outputs = [output_of(process) for process in [start(), start()]]

    expected = f"{load_transformer(MODEL).run('hello', 8)[0][:3]} 1"
    assert [output.splitlines()[-1] for output in outputs] == [expected, expected]
    assert "".join(outputs).count("Converting") == 1
    assert hub.requests == []


def test_a_failed_download_says_what_to_do(start, hub, tmp_path):
    output = output_of(start(HF_HUB_CACHE=str(tmp_path / "empty")))
    assert f"UnavailableError: could not download config.json of {MODEL.repo_id}" in output
    assert hub.requests


def test_an_unwritable_cache_folder_says_what_to_do(start, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert "SetupError: could not write" in output_of(start())


def test_a_missing_package_names_the_extra(start):
    output = output_of(start("import sys; sys.modules['onnxruntime'] = None" + LOAD))
    assert f"SetupError: The model {MODEL.repo_id} needs the 'models' extra" in output


def test_another_architecture_is_refused_before_its_weights_are_fetched(start, hub, tmp_path):
    repository = tmp_path / "hub" / FOLDER
    snapshot = repository / "snapshots" / MODEL.revision
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text(json.dumps({"model_type": "gpt2"}))

    assert "askonce cannot run it" in output_of(start(HF_HUB_CACHE=str(repository.parent)))
    assert hub.requests == []


def test_a_newer_download_by_another_program_changes_nothing(start, hub, tmp_path):
    repository = tmp_path / "hub" / FOLDER
    newer = repository / "snapshots" / ("f" * 40)
    newer.mkdir(parents=True)
    (newer / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(newer.name)
    newer.with_name(MODEL.revision).symlink_to(MODEL.fetch("config.json").parent)

    output = output_of(start(HF_HUB_CACHE=str(repository.parent)))
    assert output.splitlines()[-1] == f"{load_transformer(MODEL).run('hello', 8)[0][:3]} 1"
    assert hub.requests == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_weights_are_mapped_from_a_file_that_processes_share():
    load_transformer(MODEL)
    mappings = Path("/proc/self/maps").read_text().splitlines()
    assert any("all-MiniLM-L6-v2" in line and line.endswith("/weights") for line in mappings)


def test_a_process_holds_one_copy_of_a_model():
    assert load_transformer(MODEL) is load_transformer(MODEL)
