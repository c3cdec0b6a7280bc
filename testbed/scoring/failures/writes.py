"""Acknowledged writes that were lost or written twice, and how long the rest took to arrive."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.failures.calls import during
from testbed.scoring.measure import Measure
from testbed.scoring.recording import Recording, Table
from testbed.scoring.remark import Remark
from testbed.scoring.windows import Window
from testbed.spec.quantities import format_duration

_METRICS = ("lost_writes", "duplicate_writes", "sync_time")
_WRITE = np.dtype([("at", "f8"), ("acknowledged", "f8"), ("arrived", "f8"), ("count", "i8"), ("id", "O")])


@lru_cache(maxsize=1)
def _writes(recording: Recording) -> Table:
    """Every acknowledged write, and every other that arrived. What is not known of one is NaN."""
    rows = []
    for event in recording.others["writes"]:
        for key in event["acknowledged"] | event["arrived"]:
            at, latency = event["acknowledged"].get(key, (math.nan, math.nan))
            arrived, count = event["arrived"].get(key, (math.inf, 0))
            rows.append((at, at + latency, arrived - recording.zero, count, key))
    return np.array(rows, _WRITE)


def _lack(recording: Recording) -> str | None:
    if not any(load.verify for load in recording.condition.loads):
        return "the load has no `verify`"
    for event in recording.others["writes"]:
        if event["problem"]:
            return f"{event['url']} did not say which writes had arrived: {event['problem']}"
    if not recording.others["writes"]:
        return "the writes were never verified"
    return "no write was acknowledged" if np.isnan(_writes(recording)["at"]).all() else None


def write_metrics(recording: Recording, faults: Sequence[Fault], window: Window) -> dict[str, Measure]:
    if lack := _lack(recording):
        return dict.fromkeys(_METRICS, Measure(reason=lack))
    writes = _writes(recording)
    # When an unacknowledged write was sent is not known here, so it counts only for the whole run.
    at, inside = np.nan_to_num(writes["at"], nan=-1), np.zeros(len(writes), bool)
    for copy, spans in window.spans.items():
        chosen = np.flatnonzero(during(at, spans))
        if copy is not None:  # The ids of a copy's requests are LOAD-SITE-NUMBER.
            chosen = chosen[[key.rpartition("-")[0].endswith(f"-{copy}") for key in writes["id"][chosen]]]
        inside[chosen] = True
    counts = writes["count"][inside]
    return {
        "lost_writes": Measure(int(np.sum(counts == 0))),
        "duplicate_writes": Measure(int(np.sum(counts > 1))),
        "sync_time": _sync_time(recording, faults),
    }


def _sync_time(recording: Recording, faults: Sequence[Fault]) -> Measure:
    ends = {key: e["t"] - recording.zero for (key, edge), e in recording.faults.items() if edge == "end"}
    last = max(ends, key=lambda key: ends[key], default=None)
    if last is None or all(fault.id != last for fault in faults):
        return Measure(reason="it is measured from the last fault's end")
    backlog = _writes(recording)[_writes(recording)["acknowledged"] <= ends[last]]
    if not len(backlog):
        return Measure(reason="no write was acknowledged before the last fault ended")
    if np.isinf(backlog["arrived"]).any():
        waited = min(event["t"] for event in recording.others["writes"]) - recording.zero - ends[last]
        return Measure(None, round(waited, 3), "some acknowledged writes never arrived")
    return Measure(round(max(0.0, float(backlog["arrived"].max()) - ends[last]), 3))


def were_still_arriving(recording: Recording) -> bool:
    """Whether some were missing at the last look, while others had come in the second half of the wait."""
    return any(
        not event["acknowledged"].keys() <= event["arrived"].keys()
        and any(t > event["t"] - event["within"] / 2 for t, _ in event["arrived"].values())
        for event in recording.others["writes"]
    )


def write_findings(recording: Recording) -> Iterator[Remark]:
    if not recording.others["writes"]:
        return
    if lack := _lack(recording):
        yield Remark(kind="writes_unverified", text=lack)
        return
    writes = _writes(recording)
    acknowledged = int(np.sum(~np.isnan(writes["at"])))
    if len(lost := writes[writes["count"] == 0]):
        within = format_duration(max(event["within"] for event in recording.others["writes"]))
        yield Remark(
            kind="lost_writes",
            text=f"{len(lost)} of {acknowledged} acknowledged writes were lost, "
            f"having not arrived {within} after the run (such as {lost['id'][0]})"
            + _before_a_power_cut(recording, lost),
        )
    if len(twice := writes[writes["count"] > 1]):
        text = f"{len(twice)} of the writes arrived more than once (such as {twice['id'][0]})"
        yield Remark(kind="duplicate_writes", text=f"{text}: a retry writes again what had already arrived")


def _before_a_power_cut(recording: Recording, lost: Table) -> str:
    cuts = [fault for fault in recording.condition.faults if fault.spec.loses_unsynced_writes]
    if cuts and lost["at"].max() <= cuts[-1].start + 0.5:
        return f"; all came before {cuts[-1].name}, so they were acknowledged before being synced to disk"
    return ""
