"""Writes a DistilBERT checkpoint for question answering as ONNX with 8-bit weights, without torch."""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Weights = dict[str, NDArray[np.float32]]

# x86 processors without VNNI add pairs of products in 16 bits, which weights up to 127 would overflow.
_LARGEST_WEIGHT = 63


def _quantized(rows: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers up to `largest`, and the scale of each row as a column."""
    scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / largest
    return np.rint(rows / scales).astype(np.int8), scales.astype(np.float32)


class _Graph:
    """Each method adds to the graph and returns the name of what comes out: a row for each token."""

    def __init__(self, weights: Weights, heads: int) -> None:
        self._weights, self._heads = weights, heads
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        output = f"{kind}{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(values, name))
        return name

    def _floats(self, x: str) -> str:
        return self.add("Cast", x, to=onnx.TensorProto.FLOAT)

    def embed(self, ids: str, name: str) -> str:
        table, scales = _quantized(self._weights[f"{name}.word_embeddings.weight"], 127)
        words = self.add("Mul", self._floats(self.add("Gather", table, ids)), self.add("Gather", scales, ids))
        places = self._weights[f"{name}.position_embeddings.weight"]
        used = self.add("Slice", places, np.array([0]), self.add("Shape", ids))
        return self.normalize(self.add("Add", words, used), f"{name}.LayerNorm")

    def normalize(self, x: str, name: str) -> str:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.add("LayerNormalization", x, scale, shift, epsilon=1e-12)

    def dense(self, x: str, name: str) -> str:
        """ONNX Runtime fuses these nodes into one kernel, which quantizes `x` afresh for each call."""
        weights, scales = _quantized(self._weights[f"{name}.weight"], _LARGEST_WEIGHT)
        whole, scale, zero = (f"{name}.{part}" for part in ("whole", "scale", "zero"))
        self.nodes.append(onnx.helper.make_node("DynamicQuantizeLinear", [x], [whole, scale, zero]))
        product = self._floats(self.add("MatMulInteger", whole, weights.T.copy(), zero))
        scaled = self.add("Mul", product, self.add("Mul", scale, scales[:, 0]))
        return self.add("Add", scaled, self._weights[f"{name}.bias"])

    def attend(self, x: str, name: str) -> str:
        width = len(self._weights[f"{name}.q_lin.bias"])

        def by_head(part: str, order: list[int]) -> str:
            shape = np.array([-1, self._heads, width // self._heads])
            return self.add(
                "Transpose", self.add("Reshape", self.dense(x, f"{name}.{part}"), shape), perm=order
            )

        scores = self.add("MatMul", by_head("q_lin", [1, 0, 2]), by_head("k_lin", [1, 2, 0]))
        shares = self.add("Softmax", self.add("Div", scores, _number(math.sqrt(width // self._heads))))
        mixed = self.add("Transpose", self.add("MatMul", shares, by_head("v_lin", [1, 0, 2])), perm=[1, 0, 2])
        return self.dense(self.add("Reshape", mixed, np.array([-1, width])), f"{name}.out_lin")

    def gelu(self, x: str) -> str:
        gate = self.add("Add", self.add("Erf", self.add("Div", x, _number(math.sqrt(2)))), _number(1))
        return self.add("Mul", self.add("Mul", x, gate), _number(0.5))

    def layer(self, x: str, name: str) -> str:
        x = self.normalize(self.add("Add", self.attend(x, f"{name}.attention"), x), f"{name}.sa_layer_norm")
        y = self.dense(self.gelu(self.dense(x, f"{name}.ffn.lin1")), f"{name}.ffn.lin2")
        return self.normalize(self.add("Add", y, x), f"{name}.output_layer_norm")


def _number(value: float) -> NDArray[np.float32]:
    return np.array(value, np.float32)


def to_onnx(weights: Weights, *, layers: int, heads: int) -> bytes:
    """It takes `ids`, one unpadded text, and gives each token's scores as the answer's start and end."""
    graph = _Graph(weights, heads)
    x = graph.embed("ids", "distilbert.embeddings")
    for number in range(layers):
        x = graph.layer(x, f"distilbert.transformer.layer.{number}")
    x = graph.add("Gemm", x, weights["qa_outputs.weight"], weights["qa_outputs.bias"], transB=1)
    ids = onnx.helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["tokens"])
    scores = onnx.helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["tokens", 2])
    body = onnx.helper.make_graph(graph.nodes, "distilbert", [ids], [scores], graph.constants)
    model = onnx.helper.make_model(body, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())
