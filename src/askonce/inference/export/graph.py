"""Writes an ONNX graph node by node, storing a checkpoint's matrices as int8."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]

# Weights stay within ±64. An x86 processor without VNNI adds two 8-bit products in 16 bits, and
# 2 * 255 * 64 is the most that fits.
_WEIGHT_PEAK = 64
_FUSED = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}


def quantize_rows(matrix: Floats, peak: int) -> tuple[NDArray[np.int8], Floats]:
    """Round each row to integers within ±peak, and give the scale that restores it."""
    scales = np.maximum(np.abs(matrix).max(axis=1), np.float32(1e-12)) / np.float32(peak)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


class Graph:
    """A model under construction. Values are known by name; an array becomes a constant."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self.model = onnx.ModelProto(
            ir_version=8,
            opset_import=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        )
        self._graph = self.model.graph
        self._graph.name = "askonce"
        self._graph.input.extend(
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in inputs
        )

    def node(self, op: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a node and return the name of its output."""
        output = f"{op}_{len(self._graph.node)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        domain = "com.microsoft" if op in _FUSED else ""
        self._graph.node.append(helper.make_node(op, names, [output], domain=domain, **attributes))
        return output

    def linear(self, x: str, weight: Floats, bias: Floats) -> str:
        """x @ weight.T + bias, in int8 with a scale for each output channel."""
        integers, scales = quantize_rows(weight, _WEIGHT_PEAK)
        return self.node("DynamicQuantizeMatMul", x, integers.T, scales, "", bias)

    def linear_by_token(self, x: str, weight: Floats, bias: Floats) -> str:
        """Like `linear`, but each token has its own scale, so one huge token blurs no other."""
        integers, scales = quantize_rows(weight, _WEIGHT_PEAK)
        peaks = self.node("ReduceMax", self.node("Abs", x), axes=[-1])
        product = self.node("DynamicQuantizeMatMul", self.node("Div", x, peaks), integers.T, scales)
        return self.node("Add", self.node("Mul", product, peaks), bias)

    def finish(self, outputs: Mapping[str, str]) -> onnx.ModelProto:
        """Name the model's outputs and return it."""
        for name, value in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name]))
            self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        return self.model

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
