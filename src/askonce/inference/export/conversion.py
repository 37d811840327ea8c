"""Converts a hub model to ONNX, and keeps the result in the user's cache folder.

`Transformer` calls this whenever it loads a model. The result is two files: the graph, and beside
it the weights. onnxruntime maps the weights file into memory, so all the processes on a host share
one copy of it.
"""

import hashlib
import json
import logging
import os
import shutil
from pathlib import Path

import onnxruntime
import platformdirs
from filelock import FileLock

from askonce.errors import SetupError
from askonce.inference.hub import HubModel

logger = logging.getLogger("askonce")

# Raise this with any change to the graphs, so that files converted earlier are not reused.
_FORMAT = 4
_GRAPH = "model.onnx"


def converted(model: HubModel, adapter: Path | None) -> Path:
    """Return the model's ONNX file. If several processes need it at once, one converts it."""
    version = model.revision[:12]
    if adapter:
        version += f"+{hashlib.sha256(adapter.read_bytes()).hexdigest()[:12]}"
    models = platformdirs.user_cache_path("askonce") / "models"
    folder = models / f"{model.repo_id.replace('/', '--')}-{version}-v{_FORMAT}"
    if folder.exists():
        return folder / _GRAPH
    try:
        models.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                logger.info("Converting %s to %s. This happens once.", model.repo_id, folder)
                _write(_build(model, adapter), folder)
    except OSError as error:
        raise SetupError(
            f"could not write {model.repo_id} to {models} ({error}). "
            "Make that folder writable, or set XDG_CACHE_HOME to one that is"
        ) from error
    return folder / _GRAPH


def open_session(
    graph: Path | bytes, options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession:
    """Open one of our graphs, to run on the calling thread."""
    options = options or onnxruntime.SessionOptions()
    # A thread pool would not survive fork(), and its spinning starves a busy server.
    options.intra_op_num_threads = 1
    # The graph is already fused. Further fusion picks SkipLayerNormalization, which is slower.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _build(model: HubModel, adapter: Path | None) -> bytes:
    from askonce.inference.export import bert, deberta
    from askonce.inference.export.checkpoint import Checkpoint

    config = json.loads(model.fetch("config.json").read_bytes())
    if bert.supports(config):
        build = bert.build
    elif deberta.supports(config):
        build = deberta.build
    else:
        raise ValueError(f"{model.repo_id} is not BERT or DeBERTa-v3: askonce cannot run it")
    graph: bytes = build(
        Checkpoint(model.fetch("model.safetensors"), adapter), config
    ).SerializeToString()
    return graph


def _write(graph: bytes, folder: Path) -> None:
    """Have onnxruntime save the graph. The folder appears only once it is complete."""
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(partial / _GRAPH)
    setting = options.add_session_config_entry
    setting("session.optimized_model_external_initializers_file_name", "weights")
    # onnxruntime rearranges each matrix to multiply it faster. Unless that form is in the file
    # too, every process makes a private copy.
    setting("session.save_external_prepacked_constant_initializers", "1")
    open_session(graph, options)
    for path in partial.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    partial.rename(folder)
