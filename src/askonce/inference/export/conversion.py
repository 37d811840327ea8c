"""Converts a hub model to ONNX, and keeps the result in the user's cache folder.

`Transformer` and `askonce models download` call this. The result holds the graph, the weights, and
the model's config and tokenizer. onnxruntime maps the weights file into memory, so all the
processes on a host share one copy of it.
"""

import json
import logging
import shutil
from pathlib import Path

import onnxruntime
from filelock import FileLock

from askonce.errors import SetupError
from askonce.inference.folders import GRAPH, cache_folder, filling, folder_name
from askonce.inference.hub import HubModel

logger = logging.getLogger("askonce")


def converted(model: HubModel, adapter: Path | None) -> Path:
    """Return the model's folder in the cache. If several processes need it, one converts it."""
    folder = cache_folder() / folder_name(model, adapter)
    if folder.exists():
        return folder
    from askonce.inference.export.vocabulary import save_tokenizer

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                logger.info("Converting %s to %s. This happens once.", model.repo_id, folder)
                graph = _build(model, adapter)
                with filling(folder) as partial:
                    _save(graph, partial / GRAPH)
                    shutil.copyfile(model.fetch("config.json"), partial / "config.json")
                    save_tokenizer(model.fetch("tokenizer.json"), partial)
    except OSError as error:
        raise SetupError(
            f"could not write {model.repo_id} to {folder.parent} ({error}). Make that folder "
            "writable, or set ASKONCE_MODELS to one that `askonce models download` has filled"
        ) from error
    return folder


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
    from askonce.inference.export.bert import Bert
    from askonce.inference.export.checkpoint import Checkpoint
    from askonce.inference.export.deberta import Deberta

    config = json.loads(model.fetch("config.json").read_bytes())
    for encoder in (Bert, Deberta):
        if encoder.supports(config):
            checkpoint = Checkpoint(model.fetch("model.safetensors"), adapter)
            graph: bytes = encoder(checkpoint, config).build().SerializeToString()
            return graph
    raise ValueError(f"{model.repo_id} is not BERT or DeBERTa-v3: askonce cannot run it")


def _save(graph: bytes, path: Path) -> None:
    """Have onnxruntime save the graph, with its weights in a file beside it."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    setting = options.add_session_config_entry
    setting("session.optimized_model_external_initializers_file_name", "weights")
    # onnxruntime rearranges each matrix to multiply it faster. Unless that form is in the file
    # too, every process makes a private copy.
    setting("session.save_external_prepacked_constant_initializers", "1")
    open_session(graph, options)
