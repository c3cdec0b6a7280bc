"""Acknowledged writes that were lost or written twice."""

from collections.abc import Iterator

from testbed.scoring.metrics.writes import masking, unverified
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.recording.writes import lost
from testbed.scoring.remark import Remark
from testbed.spec.quantities import format_duration


def write_findings(recording: Recording) -> Iterator[Remark]:
    if not recording.writes.last_looks:
        return
    if lack := unverified(recording):
        yield Remark(kind="writes_unverified", text=lack.reason or "")
        return
    writes = recording.writes.table
    if why := masking(writes):
        yield Remark(kind="writes_unverified", text=why)
    if len(gone := lost(writes)):
        within = format_duration(max(event["within"] for event in recording.writes.last_looks))
        yield Remark(
            kind="lost_writes",
            text=f"{len(gone)} of {len(recording.writes.acknowledged)} acknowledged writes were lost, "
            f"having not arrived {within} after the run (such as {gone['id'][0]})"
            + _before_a_power_cut(recording, gone),
        )
    if len(twice := writes[writes["count"] > 1]):
        text = f"{len(twice)} of the writes arrived more than once (such as {twice['id'][0]})"
        yield Remark(kind="duplicate_writes", text=f"{text}: a retry writes again what had already arrived")


def _before_a_power_cut(recording: Recording, gone: Table) -> str:
    cuts = [fault for fault in recording.condition.faults if fault.spec.loses_unsynced_writes]
    if cuts and gone["at"].max() <= cuts[-1].start + 0.5:
        return f"; all came before {cuts[-1].name}, so they were acknowledged before being synced to disk"
    return ""
