"""A trial's one clock, its event stream, and the signal that stops all of its threads."""

import json
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from testbed.history.events import EndEvent, Event, Phase


class Interrupted(Exception):
    """The command line asked the rig to stop, or went away."""


class Control:
    def __init__(self, output: BinaryIO) -> None:
        self.origin = time.monotonic()
        self._output = output
        self._writing = threading.RLock()
        self._has_finished = False
        self._stopped = threading.Event()
        self.reason: Exception = Interrupted()

    def now(self) -> float:
        return round(time.monotonic() - self.origin, 6)

    def emit(self, event: Event) -> None:
        self.emit_line(json.dumps(event).encode() + b"\n")

    def emit_line(self, line: bytes) -> None:
        with self._writing:
            try:
                if not self._has_finished:
                    self._output.write(line)
                    self._output.flush()
            except OSError:
                self.stop(Interrupted())

    def finish(self, last: EndEvent) -> None:
        """What a straggling thread says after this would be taken for the next trial's, and is dropped."""
        with self._writing:
            self.emit(last)
            self._has_finished = True

    def phase(self, phase: Phase) -> None:
        self.emit({"type": "phase", "t": self.now(), "phase": phase})

    def doubt(self, kind: str, detail: str) -> None:
        self.emit({"type": "doubt", "t": self.now(), "kind": kind, "detail": detail})

    def note(self, kind: str, detail: str) -> None:
        self.emit({"type": "note", "t": self.now(), "kind": kind, "detail": detail})

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set()

    def stop(self, reason: Exception) -> None:
        """Makes every sleeper raise `reason`. The first reason stands."""
        if not self._stopped.is_set():
            self.reason = reason
            self._stopped.set()

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(max(0, seconds)):
            raise self.reason

    def sleep_until(self, t: float) -> None:
        self.sleep(t - self.now())

    def wait_for(self, happened: Callable[[], bool], seconds: float, step: float = 0.02) -> bool:
        deadline = self.now() + seconds
        while not happened():
            if self.now() >= deadline:
                return False
            self.sleep(step)
        return True

    def spawn(self, work: Callable[[], object]) -> threading.Thread:
        """Runs `work` in a thread. If it raises, the trial stops for that reason."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self.stop(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread
