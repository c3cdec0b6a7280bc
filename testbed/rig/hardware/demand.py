"""Counts the cores that a cgroup's threads could keep busy at this moment."""

import re
import time
from collections import Counter
from dataclasses import dataclass

from testbed.rig.hardware.cgroups import Cgroup, members, read_small

_STATUS = re.compile(rb"\nState:\t(.).*?\nTgid:\t(\d+).*\nvoluntary_ctxt_switches:\t(\d+)", re.DOTALL)
_COOLING = 0.1  # A thread that has not run for this long is no longer looked at each time.
_NOTICEABLE = 300e-6  # Of CPU time that no watched thread accounts for.
_READ_AHEAD = 1e-3  # The threads are read after the group, so may show time that it will show next.
_SCANNING_BURST = 0.2
_SCANNING_SHARE = 0.02  # Of a core, at most, for looking through idle threads.
_LEAST_UNWATCHED, _UNWATCHED_SHARE = 0.1, 0.1


def _read(thread: int, name: str) -> bytes:
    """Empty if the thread has ended."""
    try:
        return read_small(f"/proc/{thread}/task/{thread}/{name}")
    except OSError:
        return b""


@dataclass
class _Thread:
    cpu: float = 0
    sleeps: int | None = None
    last_active: float = 0
    runnable: bool = False


class Demand:
    """Watches only the threads that ran lately, and looks for others when those do not explain the usage."""

    def __init__(self, group: Cgroup) -> None:
        self._group = group
        self._threads: dict[int, _Thread] = {}
        self._hot: set[int] = set()
        self._unexplained = 0.0
        self._next_scan = 0.0
        self._used = self._unwatched = 0.0

    @property
    def loses_track(self) -> bool:
        """Much of the group's work was done by threads that there had been no time to find."""
        return self._unwatched > max(_LEAST_UNWATCHED, _UNWATCHED_SHARE * self._used)

    def count(self, used: float, now: float) -> int:
        """`used` is the group's CPU time since the last call."""
        unwatched = used - self._ran(self._hot, now)
        self._used += used
        self._unexplained = max(-_READ_AHEAD, self._unexplained + unwatched)
        if self._unexplained > _NOTICEABLE and now < self._next_scan:
            self._unwatched += unwatched
        elif self._unexplained > _NOTICEABLE:
            began = time.thread_time()
            self._discover(now)
            rest = (time.thread_time() - began) / _SCANNING_SHARE
            self._next_scan = max(self._next_scan, now - _SCANNING_BURST) + rest
        self._hot = {thread for thread in self._hot if now - self._threads[thread].last_active < _COOLING}

        # Under a quota, a thread that wakes for a moment stays runnable until the period ends. So threads
        # that keep going to sleep, as those behind Python's lock do, add no core to their process.
        steady: Counter[bytes] = Counter()
        for number in self._hot:
            thread = self._threads[number]
            may_be_runnable, thread.runnable = thread.runnable or thread.last_active == now, False
            if may_be_runnable and (found := _STATUS.search(_read(number, "status"))):
                state, process, sleeps = found.groups()
                if state == b"R":
                    thread.runnable = True
                    steady[process] += thread.sleeps in (None, int(sleeps))
                    thread.last_active = now
                thread.sleeps = int(sleeps)
        return sum(max(1, count) for count in steady.values())

    def _ran(self, numbers: set[int], now: float) -> float:
        """Their CPU time since each was last looked at. Those that ran become hot."""
        total = 0.0
        for number in numbers:
            thread = self._threads[number]
            cpu = int(_read(number, "schedstat").partition(b" ")[0] or 0) / 1e9
            if cpu > thread.cpu:
                total += cpu - thread.cpu
                thread.cpu, thread.last_active = cpu, now
                if number not in self._hot:
                    thread.sleeps = None
                    self._hot.add(number)
        return total

    def _discover(self, now: float) -> None:
        present = members(self._group.folder("cpu"), "cgroup.threads" if self._group.unified else "tasks")
        new = present - self._threads.keys()
        self._threads = {number: self._threads.get(number) or _Thread() for number in present}
        self._hot &= present
        self._unexplained -= self._ran(new, now)
        if self._unexplained > _NOTICEABLE:
            self._ran(present - self._hot, now)
        self._unexplained = 0  # What is left was used by threads that have ended.
