"""Plays the faults at their times."""

import math
import threading
from collections import Counter
from functools import partial

from pyroute2 import NetlinkError

from testbed.errors import RigError
from testbed.rig.faults import ACTIONS
from testbed.rig.stage import Stage
from testbed.rig.writes import Writes
from testbed.scenario.faults import Fault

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
            self._threads.append(self._control.spawn(partial(self._inject, fault)))

    def finish(self) -> None:
        """Ends the faults that are still active, and then waits for writes to arrive."""
        self._stage.is_over = True
        if not self._control.wait_for(
            lambda: not any(t.is_alive() for t in self._threads + self._stage.errands), _UNDOING_DEADLINE
        ):
            raise RigError("a fault could not be undone in time")
        self._writes.finish()

    def _inject(self, fault: Fault) -> None:
        control, stage = self._control, self._stage
        end = math.inf if fault.end is None else self._zero + fault.end
        touched: Counter[str] = Counter()
        try:
            with ACTIONS[fault.spec.fault](stage, fault, fault.spec, touched):
                control.emit({"type": "fault", "t": control.now(), "id": fault.id, "event": "start"})
                while control.now() < end and not stage.is_over:
                    control.sleep(min(0.1, end - control.now()))
        except (RigError, OSError, NetlinkError) as error:
            control.sleep(0)
            control.emit(
                {"type": "fault", "t": control.now(), "id": fault.id, "event": "failed", "detail": str(error)}
            )
        else:
            control.emit(
                {
                    "type": "fault",
                    "t": control.now(),
                    "id": fault.id,
                    "event": "end",
                    "touched": dict(touched),
                }
            )
