"""Well-known image networks with random weights, which cost no less. As a program, it times one."""

import os
import statistics
import sys
import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

Tensor = tuple[str, int]  # Its name, and its channels.


class Network:
    def __init__(self) -> None:
        self.nodes: list = []
        self.weights: list = []
        self.input: Tensor = ("image", 3)

    def add(self, operator: str, inputs: list[str], **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def conv(
        self, x: Tensor, out: int, size: int, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> Tensor:
        shape, name = (out, x[1] // groups, size, size), f"w{len(self.weights)}"
        values = np.random.default_rng(0).standard_normal(shape, np.float32) / np.prod(shape[1:]) ** 0.5
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        y = self.add("Conv", [x[0], name], strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        return self.add("Relu", [y]) if relu else y, out

    def finish(self, x: Tensor) -> bytes:
        scores, _ = self.conv((self.add("GlobalAveragePool", [x[0]]), x[1]), 1000, 1, relu=False)
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
        output = helper.make_tensor_value_info(scores, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "network", [image], [output], self.weights)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        ).SerializeToString()


def resnet(blocks: list[int], bottleneck: bool) -> bytes:
    net = Network()
    stem, _ = net.conv(net.input, 64, 7, 2)
    x = net.add("MaxPool", [stem], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for stage, count in enumerate(blocks):
        width = 64 << stage
        for block in range(count):
            stride = 2 if stage and not block else 1
            if bottleneck:
                y = net.conv(net.conv(net.conv(x, width, 1, stride), width, 3), 4 * width, 1, relu=False)
            else:
                y = net.conv(net.conv(x, width, 3, stride), width, 3, relu=False)
            shortcut = x if x[1] == y[1] else net.conv(x, y[1], 1, stride, relu=False)
            x = net.add("Relu", [net.add("Add", [y[0], shortcut[0]])]), y[1]
    return net.finish(x)


def mobilenet_v2() -> bytes:
    net = Network()
    x = net.conv(net.input, 32, 3, 2)
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for out, count, stride in stages:
        for block in range(count):
            wide = net.conv(x, 6 * x[1], 1) if out > 16 else x
            y = net.conv(net.conv(wide, wide[1], 3, 1 if block else stride, wide[1]), out, 1, relu=False)
            x = (net.add("Add", [x[0], y[0]]), out) if block else y
    return net.finish(net.conv(x, 1280, 1))


NETWORKS = {
    "ResNet-50": lambda: resnet([3, 4, 6, 3], bottleneck=True),
    "ResNet-18": lambda: resnet([2, 2, 2, 2], bottleneck=False),
    "MobileNetV2": mobilenet_v2,
}


def median_seconds(name: str, threads: int, cgroups: list[str]) -> float:
    """Loads it at full speed, and then enters the cgroups to run it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(NETWORKS[name](), options)
    feed = {"image": np.random.default_rng(0).random((1, 3, 224, 224), np.float32)}
    session.run(None, feed)
    for folder in cgroups:
        with open(os.path.join(folder, "cgroup.procs"), "w") as file:
            file.write("0")
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        began = time.monotonic()
        session.run(None, feed)
        times.append(time.monotonic() - began)
    return statistics.median(times)


if __name__ == "__main__":
    print(median_seconds(sys.argv[1], int(sys.argv[2]), sys.argv[3:]))
