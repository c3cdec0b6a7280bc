"""Finds which of a service's threads ran, where the kernel allows no sampling."""

import time

from testbed.rig.hardware.cgroups import Cgroup, members
from testbed.rig.hardware.pacing.demand import read_thread

_COOLING = 0.1
_NOTICEABLE = 300e-6  # Of CPU time that no watched thread accounts for.
_READ_AHEAD = 1e-3  # The threads are read after the group, so may show time that it will show next.
_SCANNING_BURST = 0.2
_SCANNING_SHARE = 0.02  # Of a core, at most, for looking through idle threads.
_LEAST_UNWATCHED, _UNWATCHED_SHARE = 0.1, 0.1


class Scan:
    """Watches only the threads that ran lately, and looks for others when those do not explain the usage."""

    def __init__(self, group: Cgroup) -> None:
        self._group = group
        self._cpu: dict[int, float] = {}
        self._last_ran: dict[int, float] = {}
        self._unexplained = self._next_scan = 0.0
        self._used = self._unwatched = 0.0

    @property
    def loses_track(self) -> bool:
        """Much of the group's work was done by threads that there had been no time to find."""
        return self._unwatched > max(_LEAST_UNWATCHED, _UNWATCHED_SHARE * self._used)

    def ran(self, used: float, now: float) -> set[int]:
        """`used` is the group's CPU time since the last call."""
        self._used += used
        self._last_ran = {number: at for number, at in self._last_ran.items() if now - at < _COOLING}
        unwatched = used - sum(self._gained(number, now) for number in list(self._last_ran))
        self._unexplained = max(-_READ_AHEAD, self._unexplained + unwatched)
        if self._unexplained > _NOTICEABLE and now < self._next_scan:
            self._unwatched += unwatched
        elif self._unexplained > _NOTICEABLE:
            began = time.thread_time()
            self._discover(now)
            rest = (time.thread_time() - began) / _SCANNING_SHARE
            self._next_scan = max(self._next_scan, now - _SCANNING_BURST) + rest
        return {number for number, at in self._last_ran.items() if at == now}

    def _gained(self, number: int, now: float) -> float:
        cpu = int(read_thread(number, "schedstat").partition(b" ")[0] or 0) / 1e9
        gained, self._cpu[number] = max(0, cpu - self._cpu.get(number, 0)), cpu
        if gained:
            self._last_ran[number] = now
        return gained

    def _discover(self, now: float) -> None:
        present = members(self._group.folder("cpu"), "cgroup.threads" if self._group.unified else "tasks")
        self._cpu = {number: cpu for number, cpu in self._cpu.items() if number in present}
        for numbers in (present - self._cpu.keys(), self._cpu.keys() - self._last_ran.keys()):
            if self._unexplained > _NOTICEABLE:
                self._unexplained -= sum(self._gained(number, now) for number in numbers)
        self._unexplained = 0  # What is left was used by threads that have ended.
