"""The board model: how many times longer a board takes than this host, for each kind of code.

`benchmarks/boards.py` holds it to published timings. The pacer imports it, so it needs no library.
"""

from dataclasses import dataclass
from typing import TypedDict

from testbed.spec.work import Code

# What a second of each kind of code weighs against one of ResNet-50's, at the same width of vector.
# These, and ncnn's figures below, are a least-squares fit to 20 of its published models on three boards.
_WEIGHTS = {"float": 1.03, "int": 1.49, "dot": 1.87, "layout": 0.85}
_POOLED_ARITHMETIC = 0.88  # Threads take more CPU time than one for the same work. This share of it is work.
_INTEGER_SCALING = 1.3  # Bytes need less of the memory that the cores share, so more threads help more.
_MOST_SCALING = 3.6


class Ratios(TypedDict):
    """A board's figures over the host's, as they were when the host was calibrated."""

    general: float
    inference: float  # On ResNet-50, in the host's widest vectors.
    copying: float
    widths: dict[str, float]  # By their bits, what narrower vectors leave of the host's speed.
    int8: float  # How many times faster the board is in this precision than in 32-bit floats,
    fp16: float  # and in this.
    scaling: float  # How many times one thread's rate four threads give.
    application: str


@dataclass(frozen=True)
class Runtime:
    """How a runtime's ARM build fares against its build for the host, beside ncnn's."""

    factor: float = 1
    vision_factor: float | None = None
    uses_fp16: bool = False  # By itself, on a board that has it.
    factor_at_256_bits: float = 1
    pooled_layout: float = 0.75  # As `_POOLED_ARITHMETIC`. This code also hands the work round.
    # The real time over the predicted one, for four in five of the timings that were left out of the fit.
    range: tuple[float, float] = (0.5, 2.5)  # This one is our judgement, for a runtime with no timings.


RUNTIMES = {
    "ncnn": Runtime(0.93, uses_fp16=True, factor_at_256_bits=0.79, pooled_layout=0.45, range=(0.7, 1.45)),
    # It lays out images for wide vectors only on x86.
    "ONNX Runtime": Runtime(factor=1.2, vision_factor=2.15, range=(0.7, 1.5)),
    "ggml": Runtime(uses_fp16=True),
}
# Geekbench finds a Pi 4 half as fast, against a PC, as the 7-zip score does that `mips` is.
GENERAL_RANGE = (0.8, 2.0)


def runtime_named(name: str | None) -> Runtime:
    return RUNTIMES.get(name or "", Runtime())


def scaling_of(gflops: float, bandwidth: float) -> float:
    """Four cores wait on one memory. This is fitted to the seven presets, and is within a quarter of each."""
    return round(max(1, 1 / (0.25 + 0.08 * gflops / bandwidth)), 2)


def slowdown(code: Code, runtime: str | None, ratios: Ratios) -> float:
    """On one thread."""
    if code in (Code.GENERAL, Code.WAITING):
        return ratios["general"] if code is Code.GENERAL else 0
    if code is Code.COPYING:
        return ratios["copying"]
    known = runtime_named(runtime)
    factor = (ratios["application"] == "vision" and known.vision_factor) or known.factor
    kind = code.rstrip("0123456789")
    gain = ratios["int8"] if kind in ("int", "dot") else ratios["fp16"] if known.uses_fp16 else 1
    # Moving numbers about gains little from the widest vectors.
    width = ratios["widths"].get("256" if code is Code.LAYOUT else code.removeprefix(kind), 1)
    factor *= known.factor_at_256_bits if code.endswith("256") else 1
    return ratios["inference"] * factor * _WEIGHTS.get(kind, 1) * width / gain


def speedup(code: Code, cores: float, scaling: float) -> float:
    """How many times one core's rate these cores give. Inference follows Amdahl's law through `scaling`."""
    if cores <= 1 or code is Code.GENERAL:
        return cores
    if code is Code.COPYING:  # One core can use all of a small board's memory bandwidth.
        return 1
    if code.startswith(("int", "dot")):
        scaling = max(scaling, min(_MOST_SCALING, scaling * _INTEGER_SCALING))
    parallel = (1 - 1 / scaling) * 4 / 3
    return 1 / (1 - parallel + parallel / cores)


def board_seconds(code: Code, runtime: str | None, cores: float, ratios: Ratios) -> float:
    """How long these of the board's cores take for what the host does in a second of CPU time."""
    work = 1.0
    if cores > 1 and code not in (Code.GENERAL, Code.COPYING):
        work = runtime_named(runtime).pooled_layout if code is Code.LAYOUT else _POOLED_ARITHMETIC
    return work * slowdown(code, runtime, ratios) / speedup(code, cores, ratios["scaling"])
