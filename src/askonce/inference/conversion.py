"""The one-time conversion of a hub checkpoint to ONNX, kept in the user's cache folder."""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from askonce.errors import SetupError
from askonce.inference.hub import fetch

logger = logging.getLogger("askonce")

# Raise this with any change to the graphs, so that files converted earlier are not reused.
_FORMAT = 3


def converted(repo_id: str, adapter: Path | None) -> Path:
    """Return the repository's model as an ONNX file. Of several processes, one converts it."""
    config = fetch(repo_id, "config.json")
    revision = config.parent.name[:12]
    if adapter:
        revision += f"+{hashlib.sha256(adapter.read_bytes()).hexdigest()[:12]}"
    folder = platformdirs.user_cache_path("askonce") / "models"
    path = folder / f"{repo_id.replace('/', '--')}-{revision}-v{_FORMAT}.onnx"
    if path.exists():
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                logger.info("Converting %s to %s. This happens once.", repo_id, path)
                _convert(repo_id, adapter, json.loads(config.read_bytes()), path)
    except OSError as error:
        raise SetupError(
            f"could not write {repo_id} to {folder} ({error}). "
            "Make that folder writable, or set XDG_CACHE_HOME to one that is"
        ) from error
    return path


def _convert(repo_id: str, adapter: Path | None, config: dict[str, Any], path: Path) -> None:
    from askonce.inference import bert, deberta
    from askonce.inference.checkpoint import Checkpoint

    if bert.supports(config):
        build = bert.build
    elif deberta.supports(config):
        build = deberta.build
    else:
        raise ValueError(f"{repo_id} is not BERT or DeBERTa-v3: askonce cannot run it")
    model = build(Checkpoint(fetch(repo_id, "model.safetensors"), adapter), config)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(model.SerializeToString())
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
