"""Which processes read their site's clock, and which go round it to the host's."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from testbed.rig.clocks.site_clock import LAG_FILE

_INITS = ("docker-init", "podman-init", "catatonit", "tini", "dumb-init")  # Static, and they read no date.
_TIME_TO_LOAD = 1.0  # A younger process may still be the runtime that starts it.
_GO_MARKS = (b"\4\0\0\0Go\0\0", b".go.buildinfo")  # Its build id's note, and a section's name.
_ENDS_READ = 2**16


@dataclass
class Reach:
    reached: set[int] = field(default_factory=set)
    missed: dict[int, str] = field(default_factory=dict)  # Which program of which service, and why.

    def look_at(self, service: str, pids: Iterable[int]) -> None:
        for pid in pids:
            with suppress(OSError, psutil.Error):  # It has ended.
                self._look(service, psutil.Process(pid))

    def _look(self, service: str, process: psutil.Process) -> None:
        pid, name = process.pid, process.name()
        mapped = Path(f"/proc/{pid}/maps").read_bytes()
        if name in _INITS or not mapped:
            return
        is_go = _is_go(Path(f"/proc/{pid}/exe"))
        if LAG_FILE.encode() in mapped and not is_go:
            self.reached.add(pid)
            self.missed.pop(pid, None)
        elif time.time() - process.create_time() > _TIME_TO_LOAD:
            why = "Go asks the kernel itself" if is_go else "it is static or 32-bit, or has lost LD_PRELOAD"
            self.missed[pid] = f"{service}'s {name} ({why})"


def _is_go(program: Path) -> bool:
    with program.open("rb") as file:
        start = file.read(_ENDS_READ)
        file.seek(max(0, os.fstat(file.fileno()).st_size - _ENDS_READ))
        ends = start + file.read()
    return any(mark in ends for mark in _GO_MARKS)
