"""Well-known image networks, for ncnn and for ONNX Runtime. Their weights are made up, and cost no less."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, helper, numpy_helper


@dataclass(frozen=True)
class Layer:
    kind: str
    channels: int
    inputs: tuple["Layer", ...] = field(default=(), compare=False, repr=False)
    name: str = "image"
    size: int = 1
    stride: int = 1
    pad: int = 0
    groups: int = 1
    relu: bool = False

    @property
    def weights(self) -> tuple[int, int, int, int]:
        return self.channels, self.inputs[0].channels // self.groups, self.size, self.size


class Network:
    def __init__(self, side: int = 224) -> None:
        self.side, self.image = side, Layer("image", 3)
        self.layers = [self.image]

    def _add(self, kind: str, channels: int, *inputs: Layer, **options: int) -> Layer:
        self.layers.append(Layer(kind, channels, inputs, f"n{len(self.layers)}", **options))
        return self.layers[-1]

    def conv(self, x: Layer, out: int, size: int, stride: int = 1, **options: int) -> Layer:
        options = {"size": size, "stride": stride, "pad": size // 2, "relu": True} | options
        return self._add("conv", out, x, **options)

    def depthwise(self, x: Layer, size: int, stride: int) -> Layer:
        return self.conv(x, x.channels, size, stride, groups=x.channels)

    def pool(self, x: Layer, size: int = 3, stride: int = 2, pad: int = 0) -> Layer:
        return self._add("pool", x.channels, x, size=size, stride=stride, pad=pad)

    def sum(self, x: Layer, y: Layer, relu: bool = False) -> Layer:
        total = self._add("sum", x.channels, x, y)
        return self._add("relu", x.channels, total) if relu else total

    def join(self, *parts: Layer) -> Layer:
        return self._add("join", sum(part.channels for part in parts), *parts)

    def average(self, x: Layer) -> Layer:
        return self._add("average", x.channels, x)

    def classify(self, x: Layer) -> "Network":
        self._add("dense", 1000, self.average(x))
        return self

    def as_ncnn(self, int8: bool = False) -> str:
        """The text of a .param file. ncnn wants a Split wherever a result is used twice."""
        uses = Counter(source.name for layer in self.layers for source in layer.inputs)
        copies = {name: [f"{name}_{i}" for i in range(count)] for name, count in uses.items() if count > 1}
        blobs, lines = len(self.layers) + sum(map(len, copies.values())), []
        for layer in self.layers:
            kind, options = _ncnn_layer(layer, int8)
            inputs = [copies[x.name].pop() if x.name in copies else x.name for x in layer.inputs]
            lines.append(f"{kind} {layer.name} {len(inputs)} 1 {' '.join(inputs)} {layer.name} {options}")
            if names := copies.get(layer.name):
                lines.append(f"Split split_{layer.name} 1 {len(names)} {layer.name} {' '.join(names)}")
        return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""])

    def as_onnx(self) -> bytes:
        nodes, weights, source = [], [], np.random.default_rng(0)
        for layer in self.layers[1:]:
            operator, options = _onnx_layer(layer)
            inputs = [x.name for x in layer.inputs]
            if operator == "Conv":
                values = source.standard_normal(layer.weights) / np.prod(layer.weights[1:]) ** 0.5
                weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{layer.name}"))
                inputs.append(weights[-1].name)
            nodes.append(helper.make_node(operator, inputs, ["raw" * layer.relu + layer.name], **options))
            nodes += [helper.make_node("Relu", [f"raw{layer.name}"], [layer.name])] * layer.relu
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, self.side, self.side])
        output = helper.make_tensor_value_info(self.layers[-1].name, TensorProto.FLOAT, None)
        graph = helper.make_graph(nodes, "network", [image], [output], weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return model.SerializeToString()


def _ncnn_layer(layer: Layer, int8: bool) -> tuple[str, str]:
    if layer.kind == "dense":
        return "InnerProduct", f"0={layer.channels} 1=1 2={np.prod(layer.weights)} 8={2 * int8}"
    if layer.kind == "conv":
        shape = f"0={layer.channels} 1={layer.size} 3={layer.stride} 4={layer.pad} 6={np.prod(layer.weights)}"
        options = f"{shape} 5=1 9={layer.relu:d}"
        if layer.groups > 1:
            return "ConvolutionDepthWise", f"{options} 7={layer.groups} 8={int8:d}"
        return "Convolution", f"{options} 8={2 * int8}"
    return {
        "image": ("Input", ""),
        "pool": ("Pooling", f"1={layer.size} 2={layer.stride} 3={layer.pad}"),
        "average": ("Pooling", "0=1 4=1"),
        "sum": ("Eltwise", "0=1"),
        "relu": ("ReLU", ""),
        "join": ("Concat", ""),
    }[layer.kind]


def _onnx_layer(layer: Layer) -> tuple[str, dict[str, object]]:
    window = {"kernel_shape": [layer.size] * 2, "strides": [layer.stride] * 2, "pads": [layer.pad] * 4}
    return {
        "conv": ("Conv", window | {"group": layer.groups}),
        "dense": ("Conv", {}),
        "pool": ("MaxPool", window | {"ceil_mode": 1}),
        "average": ("GlobalAveragePool", {}),
        "sum": ("Add", {}),
        "relu": ("Relu", {}),
        "join": ("Concat", {"axis": 1}),
    }[layer.kind]


def _resnet(blocks: list[int], bottleneck: bool) -> Network:
    net = Network()
    x = net.pool(net.conv(net.image, 64, 7, 2))
    for stage, count in enumerate(blocks):
        width = 64 << stage
        for block in range(count):
            stride = 2 if stage and not block else 1
            if bottleneck:
                y = net.conv(net.conv(net.conv(x, width, 1, stride), width, 3), 4 * width, 1, relu=False)
            else:
                y = net.conv(net.conv(x, width, 3, stride), width, 3, relu=False)
            x = net.sum(y, x if block else net.conv(x, y.channels, 1, stride, relu=False), relu=True)
    return net.classify(x)


def _inverted_residuals(stages: list[tuple[int, int, int, int, int]]) -> Network:
    """Each stage has its channels, blocks, stride, expansion and kernel."""
    net = Network()
    x = net.conv(net.depthwise(net.conv(net.image, 32, 3, 2), 3, 1), 16, 1, relu=False)
    for out, count, stride, expansion, size in stages:
        for block in range(count):
            wide = net.depthwise(net.conv(x, expansion * x.channels, 1), size, 1 if block else stride)
            y = net.conv(wide, out, 1, relu=False)
            x = net.sum(x, y) if block else y
    return net.classify(net.conv(x, 1280, 1))


def _mobilenet_v2() -> Network:
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    return _inverted_residuals([(*stage, 6, 3) for stage in stages])


def _mnasnet() -> Network:
    early = [(24, 3, 2, 3, 3), (40, 3, 2, 3, 5), (80, 3, 2, 6, 5)]
    return _inverted_residuals([*early, (96, 2, 1, 6, 3), (192, 4, 2, 6, 5), (320, 1, 1, 6, 3)])


def _mobilenet() -> Network:
    net = Network()
    x = net.conv(net.image, 32, 3, 2)
    for out in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        x = net.conv(net.depthwise(x, 3, 2 if 64 < out != x.channels else 1), out, 1)
    return net.classify(x)


def _squeezenet() -> Network:
    net = Network(227)
    x = net.conv(net.image, 64, 3, 2, pad=0)
    for widths in ([16, 16], [32, 32], [48, 48, 64, 64]):
        x = net.pool(x)
        for width in widths:
            narrow = net.conv(x, width, 1)
            x = net.join(net.conv(narrow, 4 * width, 1), net.conv(narrow, 4 * width, 3))
    net.average(net.conv(x, 1000, 1, pad=1))
    return net


def _googlenet() -> Network:
    net = Network()
    x = net.conv(net.conv(net.pool(net.conv(net.image, 64, 7, 2)), 64, 1), 192, 3)
    third = [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)]
    fourth = [(192, 96, 208, 16, 48, 64), (160, 112, 224, 24, 64, 64), (128, 128, 256, 24, 64, 64)]
    fourth += [(112, 144, 288, 32, 64, 64), (256, 160, 320, 32, 128, 128)]
    for stage in (third, fourth, [fourth[-1], (384, 192, 384, 48, 128, 128)]):
        x = net.pool(x)
        for one, before_three, three, before_five, five, pooled in stage:
            x = net.join(
                net.conv(x, one, 1),
                net.conv(net.conv(x, before_three, 1), three, 3),
                net.conv(net.conv(x, before_five, 1), five, 5),
                net.conv(net.pool(x, 3, 1, 1), pooled, 1),
            )
    return net.classify(x)


NETWORKS: dict[str, Callable[[], Network]] = {
    "ResNet-50": lambda: _resnet([3, 4, 6, 3], bottleneck=True),
    "ResNet-18": lambda: _resnet([2, 2, 2, 2], bottleneck=False),
    "MobileNetV2": _mobilenet_v2,
    "MobileNet": _mobilenet,
    "MnasNet": _mnasnet,
    "SqueezeNet": _squeezenet,
    "GoogLeNet": _googlenet,
}
