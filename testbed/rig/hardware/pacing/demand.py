"""Counts the cores that a service's threads could keep busy at this moment."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from testbed.rig.hardware.cgroups import read_small

_STATUS = re.compile(rb"\nState:\t(.).*?\nTgid:\t(\d+).*\nvoluntary_ctxt_switches:\t(\d+)", re.DOTALL)
_COOLING = 0.1  # A thread that has not run for this long is no longer looked at each time.
_LATELY = 3e-3  # Of the service's own CPU time, which stands still while it is held back.


def read_thread(thread: int, name: str) -> bytes:
    """Empty if the thread has ended."""
    try:
        return read_small(f"/proc/{thread}/task/{thread}/{name}")
    except OSError:
        return b""


class Wanted(NamedTuple):
    runnable: int
    cores: int  # Those that the work since the last look would have used on the board.
    pool: int  # The threads that are running a model together.


@dataclass
class _Thread:
    seen: float
    sleeps: int | None = None
    slept_at: float = -1  # This and the next are in the service's CPU time.
    active_at: float = -1


class Demand:
    """Looks only at the threads that ran lately, so idle ones cost nothing."""

    def __init__(self) -> None:
        self._threads: dict[int, _Thread] = {}
        self._cpu = 0.0

    def look(self, used: float, now: float, ran: Collection[int], inferring: Collection[int]) -> Wanted:
        """`used` is the service's CPU time since the last look, and `ran` the threads known to have run."""
        lately = self._cpu - _LATELY
        self._cpu += used
        for number in (*ran, *inferring):
            self._threads.setdefault(number, _Thread(now)).seen = now
        runnable = 0
        steady: Counter[bytes] = Counter()
        pools: Counter[bytes] = Counter()
        for number, thread in list(self._threads.items()):
            if now - thread.seen > _COOLING or not (found := _STATUS.search(read_thread(number, "status"))):
                del self._threads[number]
                continue
            state, process, sleeps = found[1], found[2], int(found[3])
            has_slept, thread.sleeps = thread.sleeps not in (None, sleeps), sleeps
            if has_slept:
                thread.slept_at = self._cpu
            if state == b"R" or has_slept or number in ran:
                thread.active_at = self._cpu
            if state == b"R":
                runnable, thread.seen = runnable + 1, now
                # A thread that wakes for a moment stays runnable while the service is held back. So threads
                # that keep going to sleep, as those behind Python's lock do, add no core to their process.
                steady[process] += thread.slept_at < lately + used
            # But a model's threads sleep between layers wherever they outnumber the host's cores.
            pools[process] += number in inferring and thread.active_at > lately
        if not runnable:
            for thread in self._threads.values():
                thread.active_at = -1
        cores = sum(max(steady[process], count, process in steady) for process, count in pools.items())
        return Wanted(runnable, cores, max(pools.values(), default=0))
