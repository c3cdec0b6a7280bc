"""One fault being applied to a stage."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from testbed.faults.occurrence import Fault
from testbed.history.events import FaultEvent
from testbed.rig.stage import Stage


@dataclass(frozen=True)
class Injection:
    stage: Stage
    fault: Fault
    errands: list[threading.Thread] = field(default_factory=list)  # What it began, and may outlast it.
    needs_services: Callable[[], bool] = lambda: True  # Whether what it stopped is to be started again.
    touched: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def _event(self, event: Literal["start", "end", "failed"]) -> FaultEvent:
        return FaultEvent(type="fault", t=self.stage.control.now(), id=self.fault.id, event=event)

    def record_start(self) -> None:
        self.stage.control.emit(self._event("start"))

    def record_end(self) -> None:
        self.stage.control.emit({**self._event("end"), "touched": dict(self.touched)})

    def record_failure(self, detail: str) -> None:
        self.failures.append(detail)
        self.stage.control.emit({**self._event("failed"), "detail": detail})
