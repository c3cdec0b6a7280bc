"""Keeps one service in the state that its restart policy and the active faults ask for."""

import signal
import threading
from typing import Any, cast

from testbed.errors import RigError, StartError
from testbed.history.events import ServiceEvent
from testbed.rig.control import Control
from testbed.rig.hardware.oom import OomWatch
from testbed.rig.runtime.enter import FAILED_TO_ENTER
from testbed.rig.runtime.instance import Instance, Placement
from testbed.rig.runtime.output import Output

# As Docker does it: the wait doubles, and starts afresh after a run of ten seconds.
_FIRST_BACKOFF, _LONGEST_BACKOFF, _HEALTHY_RUN = 0.1, 60.0, 10.0
_HOW_IT_ENDED = {
    "oom": "was killed for lack of memory",
    "illegal_instruction": "used an instruction that the device's processor lacks",
    "emulator_crash": "was stopped by a crash of qemu itself",
}


def policy_restarts(policy: str, exit_code: int, restarts: int) -> bool:
    kind, _, most = policy.partition(":")
    if kind == "on-failure":
        return exit_code != 0 and (not most or restarts < int(most))
    return kind != "no"


def crash_cause(exit_code: int, last_lines: list[str], emulated: bool) -> str:
    tail = "\n".join(last_lines)
    if exit_code == 128 + signal.SIGILL or "uncaught target signal 4 " in tail:
        return "illegal_instruction"
    qemu_broke = any(
        words in tail for words in ("QEMU internal", "qemu: fatal", "code should not be reached")
    )
    return "emulator_crash" if emulated and qemu_broke else "itself"


class Supervisor:
    def __init__(
        self, control: Control, placement: Placement, instance: Instance, oom: OomWatch, *, emulated: bool
    ) -> None:
        self._control, self._oom, self._emulated = control, oom, emulated
        self.placement, self.instance = placement, instance
        self.name = placement.name
        self.output = Output(control, self.name)
        self.running = False
        self.exits: list[tuple[int, str]] = []  # The code and the cause of each.
        self.has_ended = False  # It has exited, and its policy does not start it again.
        self._changing = threading.Lock()
        self._holds = self._pauses = 0
        self._killed = self._owed_a_start = False
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._thread = self._control.spawn(self._supervise)

    def join(self) -> None:
        """Waits for a start in progress, so that the teardown sees what it made."""
        self.placement.group.kill()
        if self._thread is not None:
            self._thread.join(30)

    def record(self, event: str, **more: Any) -> None:
        about = {"service": self.name, "site": self.placement.host.site, "event": event}
        self._control.emit(cast(ServiceEvent, {"type": "service", "t": self._control.now()} | about | more))

    def kill(self, *, hold: bool) -> int:
        """Kills its processes and says how many. With `hold`, it stays down until `release`."""
        with self._changing:
            self._holds += hold
            self._owed_a_start |= hold and not (self.has_ended and self.exits[-1][0] == 0)
            self._killed = self.running
            return self.placement.group.kill() if self.running else 0

    def release(self) -> None:
        with self._changing:
            self._holds -= 1

    def pause(self, paused: bool) -> None:
        with self._changing:
            self._pauses += 1 if paused else -1
            if self.running:
                self.placement.group.freeze(self._pauses > 0)

    @property
    def is_paused(self) -> bool:
        return self._pauses > 0

    def failure(self) -> StartError:
        code, cause = self.exits[-1]
        return self.start_error(f"{_HOW_IT_ENDED.get(cause, f'exited with code {code}')} while starting")

    def start_error(self, what_happened: str) -> StartError:
        return StartError(f"{self.name} {what_happened}. {self.output.tail()}")

    def _supervise(self) -> None:
        control, policy = self._control, self.placement.service.restart
        backoff, restarts = _FIRST_BACKOFF, 0
        announcement: dict[str, Any] = {"event": "started"}
        while True:
            began = control.now()
            code = self._run_once(announcement)
            backoff = _FIRST_BACKOFF if control.now() - began >= _HEALTHY_RUN else backoff
            self.has_ended = not policy_restarts(policy, code, restarts)
            if not self.has_ended and not self._owed_a_start:
                control.sleep(backoff)
                backoff, restarts = min(backoff * 2, _LONGEST_BACKOFF), restarts + 1
            while self._holds or (self.has_ended and not self._owed_a_start):
                control.sleep(0.01)
            announcement = {"event": "restarted", "cause": "fault" if self._owed_a_start else "policy"}
            self._owed_a_start = self.has_ended = False

    def _run_once(self, announcement: dict[str, Any]) -> int:
        control, group = self._control, self.placement.group
        control.sleep(0)
        self.record(**announcement)
        group.freeze(False)  # A container cannot start in a frozen group.
        chunks = self.instance.start()
        follower = control.spawn(lambda: self.output.follow(chunks))
        with self._changing:
            self.running = True
            # A fault, or the teardown, may have come while it was starting.
            self._killed = self._owed_a_start or control.stopped
            if self._killed:
                group.kill()
            elif self._pauses:
                group.freeze(True)
        code = self.instance.wait()
        with self._changing:
            self.running, killed = False, self._killed
        follower.join(2)
        control.sleep(0)
        lines = list(self.output.last_lines)
        if lines and lines[-1].startswith(FAILED_TO_ENTER):
            raise RigError(lines[-1])
        if killed:
            cause = "fault"
        elif code != 0 and self._oom.explains_exit(self.name, code == 128 + signal.SIGKILL):
            cause = "oom"
        else:
            cause = crash_cause(code, lines, self._emulated)
        self.record("exited", exit_code=code, cause=cause)
        self.exits.append((code, cause))
        return code
