"""Acknowledged writes that were lost or written twice, and how long the rest took to arrive."""

from collections.abc import Sequence

import numpy as np

from testbed.faults.occurrence import Fault, breaking_or_all
from testbed.scoring.measure import Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.recording.writes import lost
from testbed.scoring.spans import during


def lost_writes(stretch: Stretch) -> Measure:
    count = len(lost(writes_sent(stretch)))
    if why := masking(writes_sent(stretch)):
        return unverified(stretch.recording) or Measure(None, count or None, why)
    return unverified(stretch.recording) or Measure(count)


def duplicate_writes(stretch: Stretch) -> Measure:
    return unverified(stretch.recording) or Measure(int(np.sum(writes_sent(stretch)["count"] > 1)))


def sync_time(stretch: Stretch) -> Measure:
    return unverified(stretch.recording) or _sync_time(stretch.recording, stretch.faults)


def unverified(recording: Recording) -> Measure | None:
    return Measure(reason=lack) if (lack := _lack(recording)) else None


def masking(writes: Table) -> str | None:
    """Why the loss of some of these would not show, if it would not."""
    masked = writes["id"][writes["is_masked"] & ~np.isnan(writes["acknowledged"])]
    if not len(masked):
        return None
    return (
        f"the store held {len(masked)} of the ids before the first request (such as {masked[0]}),"
        " so their loss would not show; start it empty"
    )


@once
def _lack(recording: Recording) -> str | None:
    if not any(load.verify for load in recording.condition.loads):
        return "the load has no `verify`"
    for event in recording.writes.last_looks:
        if event["problem"]:
            return f"{event['url']} did not say which writes had arrived: {event['problem']}"
    if not recording.writes.last_looks:
        return "the writes were never verified"
    return None if len(recording.writes.acknowledged) else "no write was acknowledged"


@once
def writes_sent(stretch: Stretch) -> Table:
    writes, window = stretch.recording.writes.table, stretch.window
    inside = np.zeros(len(writes), bool)
    for copy, spans in window.spans.items():
        inside |= during(writes["at"], spans) & window.sent_by(copy, writes["site"])
    return np.asarray(writes[inside])


def _sync_time(recording: Recording, faults: Sequence[Fault]) -> Measure:
    waited_for = {fault.id for fault in breaking_or_all(recording.condition.faults)}
    ends = {
        key: e["t"] - recording.timeline.zero
        for (key, edge), e in recording.timeline.faults.items()
        if edge == "end" and key in waited_for
    }
    last = max(ends, key=lambda key: ends[key], default=None)
    if last is None or all(fault.id != last for fault in faults):
        return Measure(reason="it is measured from the last fault's end")
    backlog = recording.writes.table[recording.writes.table["acknowledged"] <= ends[last]]
    if not len(backlog):
        return Measure(reason="no write was acknowledged before the last fault ended")
    if why := masking(backlog):
        return Measure(reason=why)
    if np.isinf(backlog["arrived"]).any():
        waited = (
            min(event["t"] for event in recording.writes.last_looks) - recording.timeline.zero - ends[last]
        )
        return Measure(None, round(waited, 3), "some acknowledged writes never arrived")
    return Measure(round(max(0.0, float(backlog["arrived"].max()) - ends[last]), 3))
