"""Plays the faults at their times."""

import math
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from pyroute2 import NetlinkError

from testbed.errors import RigError
from testbed.faults.occurrence import Fault
from testbed.history.events import FaultEvent
from testbed.rig.faults import ACTIONS
from testbed.rig.stage import Stage
from testbed.rig.writes import Writes

_UNDOING_DEADLINE = 90


class Timeline:
    """Each fault has a thread, so one that is slow to apply delays no other."""

    def __init__(self, stage: Stage, zero: float) -> None:
        self._stage, self._control, self._zero = stage, stage.control, zero
        self._threads: list[threading.Thread] = []
        self._writes = Writes(stage, zero)

    def play(self) -> None:
        """Returns when the last fault has begun."""
        for fault in self._stage.condition.faults:
            self._control.sleep_until(self._zero + fault.start)
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            self._threads.append(
                self._control.spawn(partial(inject, self._stage, fault, partial(self._last, fault)))
            )

    def finish(self) -> None:
        """Ends the faults that are still active, and then waits for writes to arrive."""
        self._stage.is_over = True
        if not self._control.wait_for(
            lambda: not any(t.is_alive() for t in self._threads + self._stage.errands), _UNDOING_DEADLINE
        ):
            raise RigError("a fault could not be undone in time")
        self._writes.finish()

    def _last(self, fault: Fault) -> None:
        control = self._control
        end = math.inf if fault.end is None else self._zero + fault.end
        while control.now() < end and not self._stage.is_over:
            control.sleep(min(0.1, end - control.now()))


def inject(stage: Stage, fault: Fault, last: Callable[[], None]) -> None:
    """Applies a fault, undoes it when `last` returns, and records both."""
    control = stage.control
    touched: Counter[str] = Counter()

    def record(event: Any, **more: Any) -> None:
        control.emit(
            cast(FaultEvent, {"type": "fault", "t": control.now(), "id": fault.id, "event": event} | more)
        )

    try:
        with ACTIONS[fault.spec.fault](stage, fault, fault.spec, touched):
            record("start")
            last()
    except (RigError, OSError, NetlinkError) as error:
        control.sleep(0)
        record("failed", detail=str(error))
    else:
        record("end", touched=dict(touched))
