"""`askonce models download`, and running from its folder alone."""

import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from askonce import SetupError
from askonce.admin.doctor import diagnose
from askonce.cli import main
from askonce.embedding import BundledEmbedder
from askonce.inference.transformer import Transformer


def download(folder):
    result = CliRunner().invoke(main, ["models", "download", str(folder)])
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    download(folder := tmp_path_factory.mktemp("models"))
    yield folder
    shutil.rmtree(folder)


def test_the_folder_alone_runs_the_demo_and_is_only_read(folder, url):
    def files():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    before = files()
    assert not any(path.suffix == ".safetensors" or path.is_symlink() for path in before)
    environment = {
        **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
        "HOME": os.devnull,  # nothing can be read or written below this, even by root
        "HF_HUB_OFFLINE": "1",
        "ASKONCE_MODELS": str(folder),
    }
    command = [sys.executable, "-c", "from askonce.cli import main; main()", "demo", "--url", url]
    demo = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert "HIT  Una semana." in demo.stdout
    assert files() == before


def test_doctor_finds_a_damaged_model_and_another_download_mends_it(folder, url, monkeypatch):
    monkeypatch.setenv("ASKONCE_MODELS", str(folder))
    [weights] = folder.glob("*all-MiniLM-L6-v2*/weights")
    os.truncate(weights, 1_000)
    check = diagnose(url)[-1]
    assert (check.status, check.found.endswith("of sentence-transformers/all-MiniLM-L6-v2")) == (
        "failed",
        True,
    )
    download(folder)
    assert diagnose(url)[-1].status == "ok"


def test_a_model_that_the_folder_lacks_is_not_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKONCE_MODELS", str(tmp_path))
    with pytest.raises(SetupError, match=f"Run: askonce models download {tmp_path}"):
        Transformer(BundledEmbedder().hub_model, None)
    assert not any(tmp_path.iterdir())
