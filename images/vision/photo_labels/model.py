"""`python3 -m photo_labels.model FOLDER` writes ResNet-18 as ONNX, with its labels, without torch."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

LABELS_FROM = "microsoft/resnet-50"  # timm's checkpoints do not name ImageNet's classes.


class _Graph:
    """Each method adds to the graph and returns the name of what comes out."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self._weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, name: str) -> str:
        self.constants.append(onnx.numpy_helper.from_array(self._weights[name].astype(np.float32), name))
        return name

    def convolve(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        margin = self._weights[f"{conv}.weight"].shape[-1] // 2
        x = self.add("Conv", x, self.constant(f"{conv}.weight"), strides=[stride] * 2, pads=[margin] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", x, *(self.constant(f"{norm}.{part}") for part in parts))

    def block(self, x: str, name: str) -> str:
        halves = f"{name}.downsample.0.weight" in self._weights
        y = self.add("Relu", self.convolve(x, f"{name}.conv1", f"{name}.bn1", 2 if halves else 1))
        y = self.convolve(y, f"{name}.conv2", f"{name}.bn2")
        shortcut = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if halves else x
        return self.add("Relu", self.add("Add", y, shortcut))


def to_onnx(weights: dict[str, Any]) -> Any:
    graph = _Graph(weights)
    x = graph.add("Relu", graph.convolve("pixels", "conv1", "bn1", 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in sorted(
        {key.removesuffix(".conv2.weight") for key in weights if key.endswith(".conv2.weight")}
    ):
        x = graph.block(x, name)
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    x = graph.add("Gemm", x, graph.constant("fc.weight"), graph.constant("fc.bias"), transB=1)
    ends = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("pixels", [1, 3, 224, 224]), (x, [1, len(weights["fc.bias"])]))
    ]
    body = onnx.helper.make_graph(graph.nodes, "resnet", ends[0], ends[1], graph.constants)
    return onnx.helper.make_model(body, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a name on the hub, or a folder")
    arguments = parser.parse_args()
    own = Path(arguments.model, "model.safetensors")
    checkpoint = own if own.exists() else hf_hub_download(arguments.model, own.name)
    names = json.loads(Path(hf_hub_download(LABELS_FROM, "config.json")).read_bytes())["id2label"]
    labels = [names[str(index)].partition(",")[0] for index in range(len(names))]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    onnx.save(to_onnx(load_file(checkpoint)), arguments.folder / "model.onnx")
    (arguments.folder / "labels.txt").write_text("\n".join(labels), encoding="utf-8")
