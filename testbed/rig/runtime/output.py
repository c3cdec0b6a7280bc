"""A service's output, as log events."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from testbed.rig.control import Control

LONGEST_LINE = 16 * 2**10
MOST_LOGGED = 200 * 2**20


class Output:
    def __init__(self, control: Control, service: str) -> None:
        self._control, self._service = control, service
        self._logged = 0
        self.last_lines: deque[str] = deque(maxlen=15)

    def follow(self, chunks: Iterator[bytes]) -> None:
        partial = b""
        with suppress(OSError):  # If the engine went away, whoever waits for the service says so.
            for chunk in chunks:
                *lines, partial = (partial + chunk).split(b"\n")
                if len(partial) > LONGEST_LINE:
                    lines, partial = [*lines, partial], b""
                for line in lines:
                    self._record(line)
        if partial:
            self._record(partial)

    def tail(self) -> str:
        lines = "".join(f"\n  {line[:300]}" for line in self.last_lines)
        return f"Its last log lines:{lines}" if lines else "It logged nothing."

    def _record(self, raw: bytes) -> None:
        line = raw[:LONGEST_LINE].decode(errors="replace").rstrip("\r")
        self.last_lines.append(line)
        if self._logged > MOST_LOGGED:
            return
        self._logged += len(line) + 16
        self._control.emit({"type": "log", "t": self._control.now(), "service": self._service, "line": line})
        if self._logged > MOST_LOGGED:
            self._control.note("log_cut", f"the log of {self._service} stops at {MOST_LOGGED // 2**20} MB")
