"""Whisper tiny for ONNX Runtime, with made-up weights.

As in sherpa-onnx, the decoder makes one token a call, and is handed every layer's keys and values each time.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEADS, LAYERS, WORDS, CONTEXT, FRAMES = 384, 6, 4, 51864, 448, 3000


class _Graph:
    def __init__(self) -> None:
        self._nodes: list = []
        self._constants: list = []
        self._source = np.random.default_rng(0)

    def __call__(self, operator: str, *inputs: object, **options: object) -> str:
        """Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [f"n{len(self._nodes)}"], **options))
        return self._nodes[-1].output[0]

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def weights(self, *shape: int) -> np.ndarray:
        return self._source.standard_normal(shape, np.float32) * 0.03

    def linear(self, x: str, inputs: int = WIDTH, outputs: int = WIDTH) -> str:
        return self("Add", self("MatMul", x, self.weights(inputs, outputs)), self.weights(outputs))

    def norm(self, x: str) -> str:
        return self("LayerNormalization", x, np.ones(WIDTH), np.zeros(WIDTH))

    def gelu(self, x: str) -> str:
        return self("Mul", self("Mul", x, self("Add", self("Erf", self("Div", x, 2**0.5)), 1.0)), 0.5)

    def attend(self, x: str, normed: str, keys: str, values: str) -> str:
        def heads(y: str, *order: int) -> str:
            return self("Transpose", self("Reshape", y, [1, -1, HEADS, WIDTH // HEADS]), perm=order)

        scale = (WIDTH // HEADS) ** -0.25
        queries = self("Mul", heads(self.linear(normed), 0, 2, 1, 3), scale)
        shares = self("Softmax", self("MatMul", queries, self("Mul", heads(keys, 0, 2, 3, 1), scale)))
        mixed = self("Transpose", self("MatMul", shares, heads(values, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
        return self("Add", x, self.linear(self("Reshape", mixed, [1, -1, WIDTH])))

    def feed_forward(self, x: str) -> str:
        wide = self.gelu(self.linear(self.norm(x), WIDTH, 4 * WIDTH))
        return self("Add", x, self.linear(wide, 4 * WIDTH, WIDTH))

    def stack(self, parts: list[str]) -> str:
        return self("Concat", *(self("Unsqueeze", part, [0]) for part in parts), axis=0)

    def save(self, inputs: dict[str, np.ndarray], outputs: list[str]) -> bytes:
        typed = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in inputs.items()
        ]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "whisper", typed, results, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return model.SerializeToString()


def encoder() -> bytes:
    g = _Graph()
    x = g.gelu(g("Conv", "sound", g.weights(WIDTH, 80, 3), pads=[1, 1]))
    x = g.gelu(g("Conv", x, g.weights(WIDTH, WIDTH, 3), pads=[1, 1], strides=[2]))
    x = g("Transpose", x, perm=[0, 2, 1])
    for _ in range(LAYERS):
        normed = g.norm(x)
        x = g.feed_forward(g.attend(x, normed, g.linear(normed), g.linear(normed)))
    x = g.norm(x)
    heard = [g.stack([g.linear(x) for _ in range(LAYERS)]) for _ in ("keys", "values")]
    return g.save({"sound": np.zeros((1, 80, FRAMES), np.float32)}, heard)


def decoder() -> bytes:
    g = _Graph()
    x, end = g("Gather", g.weights(WORDS, WIDTH), "token"), g("Add", "place", [1])
    caches: dict[str, list[str]] = {"keys": [], "values": []}
    for layer in range(LAYERS):
        normed = g.norm(x)
        for name, layers in caches.items():
            slot = g("Reshape", g("Concat", [0], "place", axis=0), [1, 1, 2])
            layers.append(g("ScatterND", g("Gather", name, layer), slot, g.linear(normed)))
        x = g.attend(x, normed, *(g("Slice", layers[-1], [0], end, [1]) for layers in caches.values()))
        x = g.attend(x, g.norm(x), g("Gather", "heard_keys", layer), g("Gather", "heard_values", layer))
        x = g.feed_forward(x)
    said, heard = (np.zeros((LAYERS, 1, length, WIDTH), np.float32) for length in (CONTEXT, FRAMES // 2))
    inputs = {"token": np.array([[0]]), "place": np.array([0]), "keys": said, "values": said}
    outputs = [g("MatMul", g.norm(x), g.weights(WIDTH, WORDS)), *map(g.stack, caches.values())]
    return g.save(inputs | {"heard_keys": heard, "heard_values": heard}, outputs)
