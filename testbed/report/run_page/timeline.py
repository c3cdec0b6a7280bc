"""A condition on one time axis: its faults, a mark for each request, and the gauges."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testbed.report.run_page.gauges import Gauge, gauges, success
from testbed.report.run_page.scales import Scale
from testbed.scoring.outcomes import OUTCOMES
from testbed.scoring.recording import Recording
from testbed.scoring.spans import merged
from testbed.spec.quantities import format_duration

LEFT, RIGHT, HEIGHT = 190, 1090, 200
_MOST_FAULT_ROWS = 8
# Beyond this many requests, marks of one outcome that fall in the same small square are drawn once.
MOST_APART = 2000
_SQUARE = 4


class Mark(NamedTuple):
    x: float
    y: float
    position: int | None  # In the recording's table, if the mark is one request.


@dataclass(frozen=True)
class Timeline:
    x: Scale
    y: Scale
    times: list[tuple[float, str]]
    waits: list[tuple[float, str]]
    fault_rows: dict[str, list[tuple[float, float]]]
    shaded: list[tuple[float, float]]
    deadlines: list[float]
    marks: dict[str, list[Mark]]
    is_thinned: bool
    gauges: list[Gauge]


def timeline(recording: Recording, blamed: Collection[str]) -> Timeline:
    condition, requests = recording.condition, recording.requests.table
    x = Scale(0, condition.duration, LEFT, RIGHT)
    deadlines = sorted({load.deadline for load in condition.loads})
    quickest = min(max(float(requests["latency"].min()), 1e-3), deadlines[0] / 10)
    y = Scale(10 ** np.floor(np.log10(quickest)), deadlines[-1] * 1.6, HEIGHT - 6, 0, is_log=True)
    fault_rows = _fault_rows(recording, x)
    is_thinned = len(requests) > MOST_APART
    return Timeline(
        x=x,
        y=y,
        times=[(x(tick), f"{tick:g} s") for tick in x.ticks(12)],
        waits=[(y(tick), format_duration(tick)) for tick in y.ticks(7)],
        fault_rows=fault_rows,
        shaded=merged([span for spans in fault_rows.values() for span in spans]),
        deadlines=deadlines,
        marks=_marks(recording, x, y),
        is_thinned=is_thinned,
        gauges=([success(recording, x)] if is_thinned else []) + list(gauges(recording, x, blamed)),
    )


def _fault_rows(recording: Recording, x: Scale) -> dict[str, list[tuple[float, float]]]:
    fault_rows: dict[str, list[tuple[float, float]]] = {}
    for fault in recording.condition.faults:
        if (fault.id, "start") in recording.timeline.faults:  # An interrupted run never reached the others.
            name = (
                fault.name
                if fault.name in fault_rows or len(fault_rows) < _MOST_FAULT_ROWS
                else "other faults"
            )
            start, end = x(fault.start), x.end if fault.end is None else x(fault.end)
            fault_rows.setdefault(name, []).append((start, max(end, start + 1)))
    return {name: merged(spans) for name, spans in fault_rows.items()}


def _marks(recording: Recording, x: Scale, y: Scale) -> dict[str, list[Mark]]:
    requests, marks = recording.requests.table, {}
    xs, ys = x.all(requests["at"]), y.all(requests["latency"])
    for index, name in enumerate(OUTCOMES):
        positions = np.flatnonzero(requests["outcome"] == index)
        are_apart = len(requests) <= MOST_APART
        if not are_apart:
            squares = xs[positions] // _SQUARE * HEIGHT + ys[positions] // _SQUARE
            positions = positions[np.unique(squares, return_index=True)[1]]
        places = zip(xs[positions].tolist(), ys[positions].tolist(), positions.tolist(), strict=True)
        marks[name] = [Mark(a, b, position if are_apart else None) for a, b, position in places]
    return marks
