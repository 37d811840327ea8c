"""Runs transformer models from the Hugging Face hub on onnxruntime, without PyTorch.

The bundled embedders and the match check call this. `hub` downloads a model at a fixed revision,
`export` converts it to ONNX once, and `transformer` opens and runs the result.
"""

from askonce.inference.cross_encoder import CrossEncoder
from askonce.inference.hub import HubModel
from askonce.inference.transformer import load_transformer, models_installed

__all__ = ["CrossEncoder", "HubModel", "load_transformer", "models_installed"]
