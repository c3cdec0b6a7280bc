"""Acknowledged writes that were lost or written twice, and how long the rest took to arrive."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from testbed.faults.occurrence import Fault
from testbed.scoring.measure import Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.spans import during


def lost_writes(stretch: Stretch) -> Measure:
    return unverified(stretch.recording) or Measure(int(np.sum(_times_delivered(stretch) == 0)))


def duplicate_writes(stretch: Stretch) -> Measure:
    return unverified(stretch.recording) or Measure(int(np.sum(_times_delivered(stretch) > 1)))


def sync_time(stretch: Stretch) -> Measure:
    return unverified(stretch.recording) or _sync_time(stretch.recording, stretch.faults)


def unverified(recording: Recording) -> Measure | None:
    return Measure(reason=lack) if (lack := _lack(recording)) else None


def _lack(recording: Recording) -> str | None:
    if not any(load.verify for load in recording.condition.loads):
        return "the load has no `verify`"
    for event in recording.writes.last_looks:
        if event["problem"]:
            return f"{event['url']} did not say which writes had arrived: {event['problem']}"
    if not recording.writes.last_looks:
        return "the writes were never verified"
    return "no write was acknowledged" if np.isnan(recording.writes.table["at"]).all() else None


@once
def _times_delivered(stretch: Stretch) -> NDArray[np.int64]:
    """How many times each of the stretch's writes arrived."""
    writes = stretch.recording.writes.table
    # When an unacknowledged write was sent is not known here, so it counts only for the whole run.
    at, inside = np.nan_to_num(writes["at"], nan=-1), np.zeros(len(writes), bool)
    for copy, spans in stretch.window.spans.items():
        chosen = np.flatnonzero(during(at, spans))
        if copy is not None:  # The ids of a copy's requests are LOAD-SITE-NUMBER.
            chosen = chosen[[key.rpartition("-")[0].endswith(f"-{copy}") for key in writes["id"][chosen]]]
        inside[chosen] = True
    return np.asarray(writes["count"][inside])


def _sync_time(recording: Recording, faults: Sequence[Fault]) -> Measure:
    ends = {
        key: e["t"] - recording.timeline.zero
        for (key, edge), e in recording.timeline.faults.items()
        if edge == "end"
    }
    last = max(ends, key=lambda key: ends[key], default=None)
    if last is None or all(fault.id != last for fault in faults):
        return Measure(reason="it is measured from the last fault's end")
    backlog = recording.writes.table[recording.writes.table["acknowledged"] <= ends[last]]
    if not len(backlog):
        return Measure(reason="no write was acknowledged before the last fault ended")
    if np.isinf(backlog["arrived"]).any():
        waited = (
            min(event["t"] for event in recording.writes.last_looks) - recording.timeline.zero - ends[last]
        )
        return Measure(None, round(waited, 3), "some acknowledged writes never arrived")
    return Measure(round(max(0.0, float(backlog["arrived"].max()) - ends[last]), 3))
