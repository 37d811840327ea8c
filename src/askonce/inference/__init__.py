"""Small transformer models from the hub, run as int8 on onnxruntime without PyTorch."""

from askonce.inference.cross_encoder import CrossEncoder
from askonce.inference.transformer import load_transformer

__all__ = ["CrossEncoder", "load_transformer"]
