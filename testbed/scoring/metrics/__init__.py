"""Computes the metrics of `spec/metrics.py`. Each is the function of its name in the file of its family."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module

from testbed.scoring.measure import Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.spec.metrics import METRICS


@cache
def formula(metric: str) -> Callable[[Stretch], Measure]:
    family = import_module(f"{__name__}.{METRICS[metric].family}")
    compute: Callable[[Stretch], Measure] = getattr(family, metric)
    return compute


def measure(stretch: Stretch, metrics: Iterable[str]) -> dict[str, Measure]:
    return {name: formula(name)(stretch) for name in metrics}
