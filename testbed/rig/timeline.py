"""Plays the faults at their times."""

import math
import threading
from contextlib import suppress
from functools import partial
from typing import Self

from testbed.errors import RigError
from testbed.faults.occurrence import Fault
from testbed.rig.faults import FaultFailed, applied
from testbed.rig.faults.injection import Injection
from testbed.rig.stage import Stage
from testbed.wire.trials import Trial

_UNDOING_DEADLINE = 90
_TIME_TO_LET_GO = 5


class Timeline:
    """Each fault has a thread, so one that is slow to apply delays no other."""

    def __init__(self, stage: Stage, trial: Trial, zero: float) -> None:
        self._stage, self._control, self._trial, self._zero = stage, stage.control, trial, zero
        self._threads: list[threading.Thread] = []
        self._errands: list[threading.Thread] = []
        self._is_over = False  # The last request has ended.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in self._threads:
            thread.join(_TIME_TO_LET_GO)

    def play(self) -> None:
        """Returns when the last fault has begun."""
        for fault in self._trial.faults:
            self._control.sleep_until(self._zero + fault.start)
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            self._threads.append(self._control.spawn(partial(self._inject, fault)))

    def finish(self) -> None:
        """Ends the faults that are still active."""
        self._is_over = True
        if not self._control.wait_for(
            lambda: not any(thread.is_alive() for thread in self._threads + self._errands), _UNDOING_DEADLINE
        ):
            raise RigError("a fault could not be undone in time")

    def _needs_services(self) -> bool:
        return not self._is_over or any(load.verify for load in self._trial.loads)

    def _inject(self, fault: Fault) -> None:
        control = self._control
        end = math.inf if fault.end is None else self._zero + fault.end
        # A failure is in the history, and the trial goes on.
        with (
            suppress(FaultFailed),
            applied(Injection(self._stage, fault, self._errands, self._needs_services)),
        ):
            while control.now() < end and not self._is_over:
                control.sleep(min(0.1, end - control.now()))
