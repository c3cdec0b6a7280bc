"""How many systems a host can play side by side, and still vouch for."""

import math
import os
import time
from collections.abc import Iterable

import psutil

from testbed.errors import InputError

# The doubts that company on the host can cause.
CROWDING = {"starved", "link_late", "link_overrun", "generator_late", "fault_late", "host_drifted"}
CROWDING |= {"memory_escaped"}  # Mapped files are charged to whichever system read them first.
MOST_JOBS = 256

_EACH_CORE = 12
_BACKING_OFF = 0.7
_LOOK_EVERY, _MEMORY_OF_LOAD = 0.25, 1.5  # Seconds.
_SPARE_MEMORY = 0.15


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs must be from 1 to {MOST_JOBS}")


def own_cores() -> list[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return sorted(os.sched_getaffinity(0)) if has_affinity else list(range(os.cpu_count() or 1))


class Room:
    """It fills while cores and memory are to spare, and shrinks when a trial raises a doubt of crowding."""

    def __init__(self, jobs: int | None, *, busiest: float, assured: int = 1) -> None:
        """Up to `assured` are let in however busy the cores are; more, only below the share `busiest`."""
        self._cores = own_cores()
        self._most = jobs or min(_EACH_CORE * len(self._cores), MOST_JOBS)
        self._limit = float(self._most)
        self._busiest, self.assured = busiest, assured
        self._backed_off = -math.inf
        self._free_at_first = psutil.virtual_memory().available
        self._looked, self._times, self._busy = time.monotonic(), self._cpu_times(), 0.0

    def admits(self, running: int, starting: int) -> bool:
        """A system that is starting, which those that are `running` include, wants a core to itself."""
        self._look()
        if not running:
            return True
        if running + 1 > self._limit or starting >= len(self._cores):
            return False
        memory = psutil.virtual_memory()
        each = (self._free_at_first - memory.available) / max(1, running - starting)
        if memory.available - each * (starting + 1) < _SPARE_MEMORY * memory.total:
            return False
        return running < self.assured or self._busy < self._busiest

    def hear(self, doubts: Iterable[str], began: float, running: int) -> None:
        """Of a trial that has ended, and that is still among the `running`."""
        if CROWDING.isdisjoint(doubts):
            self._limit = min(self._most, self._limit + 2 / self._limit)
        elif began > self._backed_off:  # One crowd spoils several trials, and is answered once.
            self._limit = max(1, min(self._limit, running) * _BACKING_OFF)
            self._backed_off = time.monotonic()

    def _look(self) -> None:
        if (passed := time.monotonic() - self._looked) < _LOOK_EVERY:
            return
        before, self._times, self._looked = self._times, self._cpu_times(), time.monotonic()
        spare, total = (now - then for now, then in zip(self._times, before, strict=True))
        if total > 0:
            self._busy += (1 - spare / total - self._busy) * (1 - math.exp(-passed / _MEMORY_OF_LOAD))

    def _cpu_times(self) -> tuple[float, float]:
        """The seconds that were to spare, which those of work at a low priority are; and all."""
        cores = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        spare = sum(getattr(times, state, 0) for times in cores for state in ("idle", "iowait", "nice"))
        return spare, sum(map(sum, cores))
