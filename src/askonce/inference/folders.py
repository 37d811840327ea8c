"""Where converted models are kept, for `transformer.py`, `askonce models` and `askonce doctor`.

A converted model is one folder that holds all it needs to run. Its name says exactly what it was
made from, so a folder from another revision, adapter or release is never mistaken for it. These
folders are in $ASKONCE_MODELS if that is set, which is only ever read. Otherwise they are in the
user's cache folder, and are made on first use.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from askonce.errors import SetupError
from askonce.inference.hub import HubModel

VARIABLE = "ASKONCE_MODELS"
GRAPH = "model.onnx"

# Raise this with any change to the graphs, so that files converted earlier are not reused.
_FORMAT = 5
_CHECKSUMS = "SHA256SUMS"


def folder_name(model: HubModel, adapter: Path | None) -> str:
    version = model.revision[:12] + (f"+{_sha256(adapter)[:12]}" if adapter else "")
    return f"{model.repo_id.replace('/', '--')}-{version}-format{_FORMAT}"


def given_folder() -> Path | None:
    """The folder that $ASKONCE_MODELS names, if it is set."""
    return Path(name).expanduser() if (name := os.environ.get(VARIABLE)) else None


def downloaded_folder(model: HubModel, adapter: Path | None) -> Path | None:
    """The model's folder in $ASKONCE_MODELS, or None if that is not set. Raises if it is absent."""
    if (models := given_folder()) is None:
        return None
    folder = models / folder_name(model, adapter)
    if not os.access(folder / GRAPH, os.R_OK):
        raise SetupError(
            f"{VARIABLE} has no readable {folder.name}, which this release of askonce needs. "
            f"Run: askonce models download {models}"
        )
    return folder


def cache_folder() -> Path:
    return platformdirs.user_cache_path("askonce") / "models"


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Give a folder to write a model's files in. It replaces `folder` only once it is complete."""
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    (partial / _CHECKSUMS).write_text(_checksums(partial))
    for path in partial.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)


def is_intact(folder: Path) -> bool:
    """Whether the folder's files can be read, and are exactly those that were written."""
    try:
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder).encode()
    except OSError:
        return False


def _checksums(folder: Path) -> str:
    """In the form that `sha256sum --check` reads."""
    files = [path for path in sorted(folder.glob("[!.]*")) if path.name != _CHECKSUMS]
    return "".join(f"{_sha256(path)}  {path.name}\n" for path in files)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
