"""Inference times predicted for each preset, beside the times that are published for the real device.

ResNet-50 is what the presets are calibrated by, so it is not among the models checked. Arguments, if any,
are the presets to try. It first holds the estimates of `calibrate` against the real benchmarks.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.paced import paced

from testbed.controller.calibration import measure_host
from testbed.spec.hardware import Speed
from testbed.spec.presets import device_presets

NETWORKS = Path(__file__).parent / "support" / "networks.py"
RESNET_50_GFLOP = 7.72
TARGET = ("pi-4", "ResNet-18", 0.30)
# Milliseconds on one thread, from Tencent/ncnn, a4d2ea1, benchmark/README.md. Its Pi 5 is in 16-bit floats.
PUBLISHED = {
    "pi-zero-2": {"ResNet-18": 654.69, "MobileNetV2": 274.23},
    "entry-phone": {"ResNet-18": 397.57, "MobileNetV2": 169.06},
    "pi-3": {"ResNet-18": 379.57, "MobileNetV2": 158.80},
    "jetson-nano": {"ResNet-18": 221.60, "MobileNetV2": 93.99},
    "pi-4": {"ResNet-18": 191.10, "MobileNetV2": 93.48},
    "mini-pc": {"ResNet-18": 161.03, "MobileNetV2": 62.57},
}


def seconds(model: str, slowdown: float) -> float:
    with paced(slowdown, cores=1) as site:
        command = [sys.executable, NETWORKS, model, "1", *site.group.folders()]
        return float(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout)


def main(presets: list[str]) -> bool:
    host, real = measure_host(), RESNET_50_GFLOP / seconds("ResNet-50", 1)
    print(f"ResNet-50 GFLOPS: {host.gflops:.0f} by calibrate, {real:.0f} real")
    if shutil.which("7za"):
        report = subprocess.run(["7za", "b", "-mmt=1", "-md=22"], capture_output=True, text=True, timeout=600)
        print(f"7-zip MIPS: {host.mips:.0f} by calibrate, {re.findall(r'[0-9]+', report.stdout)[-1]} real")
    print(f"{'preset':13}{'slowdown':>9}  {'model':13}{'predicted':>11}{'published':>11}{'error':>7}")
    met = True
    for name in presets:
        slowdown = max(1, host.against(Speed(**device_presets()[name].values["speed"]), "vision").factor)
        for model, published in PUBLISHED[name].items():
            predicted = 1000 * seconds(model, slowdown)
            error = predicted / published - 1
            print(f"{name:13}{slowdown:9.1f}  {model:13}{predicted:8.0f} ms{published:8.0f} ms{error:+7.0%}")
            met &= (name, model) != TARGET[:2] or abs(error) <= TARGET[2]
    print(f"Target: {TARGET[1]} on the {TARGET[0]} within {TARGET[2]:.0%}.")
    return met


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:] or list(PUBLISHED)) else "Missed.")
