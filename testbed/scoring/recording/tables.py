"""Rows of numbers in NumPy's structured arrays, which hold a million in little memory."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]  # A structured array.
Times = NDArray[np.float64]


class SampleTables:
    """Gathers a table of samples for each site or link. The first column is `t`."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._layout = np.dtype([(name, "f8") for name in columns])
        self._samples: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, name: str, sample: Sequence[float]) -> None:
        row = array("d", sample)  # First, so that a sample that is no numbers leaves nothing behind.
        self._samples[name] += row

    def finish(self, zero: float) -> dict[str, Table]:
        tables = {}
        for name, samples in self._samples.items():
            table = np.frombuffer(samples, self._layout).copy()
            table["t"] -= zero
            tables[name] = table[np.argsort(table["t"], kind="stable")]
        return tables
