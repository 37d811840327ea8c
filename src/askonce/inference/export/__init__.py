"""Converts a model's published weights to an 8-bit ONNX file. It runs once for each model.

We write the ONNX graph ourselves, and do not download one, because our adapter must be merged into
the weights before they are rounded to 8 bits. The usual exporters would need PyTorch for that.
Start reading at `conversion`.
"""
