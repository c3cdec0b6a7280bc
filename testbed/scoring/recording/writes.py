"""What each `verify` found of the writes that a load sent."""

import math
from dataclasses import dataclass

import numpy as np

from testbed.history.events import WritesEvent
from testbed.scoring.recording.tables import Table

_LAYOUT = np.dtype([("at", "f8"), ("acknowledged", "f8"), ("arrived", "f8"), ("count", "i8"), ("id", "O")])


@dataclass(frozen=True)
class Writes:
    table: Table  # Every acknowledged write, and every other that arrived. What is not known of one is NaN.
    last_looks: list[WritesEvent]

    @property
    def were_still_arriving(self) -> bool:
        """Whether some were missing at the last look, while others had come in the wait's second half."""
        return any(
            not look["acknowledged"].keys() <= look["arrived"].keys()
            and any(t > look["t"] - look["within"] / 2 for t, _ in look["arrived"].values())
            for look in self.last_looks
        )


class WriteReader:
    def __init__(self) -> None:
        self._rows: list[tuple[float, float, float, int, str]] = []
        self._looks: list[WritesEvent] = []

    def add(self, event: WritesEvent) -> None:
        for key in event["acknowledged"] | event["arrived"]:
            at, latency = event["acknowledged"].get(key, (math.nan, math.nan))
            arrived, count = event["arrived"].get(key, (math.inf, 0))
            self._rows.append((at, at + latency, arrived, count, key))
        self._looks.append(event)

    def finish(self, zero: float) -> Writes:
        table = np.array(self._rows, _LAYOUT)
        table["arrived"] -= zero
        return Writes(table, self._looks)
