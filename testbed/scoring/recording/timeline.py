"""How the playing of a condition went: when it began, when its faults landed, and how it ended."""

from dataclasses import dataclass, field

from testbed.history.events import Event, FaultEvent, RemarkEvent
from testbed.scoring.result import Status


@dataclass
class Timeline:
    status: Status = "not_run"
    detail: str | None = None
    zero: float = 0.0  # The scenario's time zero, on the clock of events' `t`.
    scheduled: dict[str, int] | None = None
    faults: dict[tuple[int, str], FaultEvent] = field(default_factory=dict)  # By id and edge.
    remarks: list[RemarkEvent] = field(default_factory=list)
    unreadable_lines: int = 0

    def add(self, event: Event) -> None:
        if self.status == "not_run":
            self.status = "cut_off"
        if event["type"] == "fault":
            self.faults[event["id"], event["event"]] = event
        elif event["type"] == "timeline":
            self.zero, self.scheduled = event["t"], event["scheduled"]
        elif event["type"] == "end":
            self.status, self.detail = event["status"], event.get("detail")
        elif event["type"] == "doubt" or event["type"] == "note":
            self.remarks.append(event)
