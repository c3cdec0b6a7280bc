"""The pacer's process: makes each core of a site slower, and measures how slow it came out.

A fixed quota is a budget, not a slow core. So the period is `slowdown` ms, and the quota is 1 ms for each
thread that wants to run, up to the site's cores.
"""

import os
import select
import time
from contextlib import suppress
from typing import Any

from testbed.rig.channel import STDIN, Channel
from testbed.rig.hardware.cgroups import Cgroup, members
from testbed.rig.hardware.usage import UsageMeter

_TICK = 0.01
_SMALLEST_QUOTA_US = 1000
# Sampling cannot tell less than this from noise, in a half-second window.
_STARVATION_FLOOR = 0.05
_TOLERANCE = 1.25


def _is_runnable(thread: int) -> bool:
    with suppress(OSError):
        descriptor = os.open(f"/proc/{thread}/task/{thread}/stat", os.O_RDONLY)
        try:
            return os.read(descriptor, 128).rpartition(b") ")[2].startswith(b"R")
        finally:
            os.close(descriptor)
    return False


class PacedSite:
    def __init__(self, group: Cgroup, cores: int, slowdown: float) -> None:
        self._group, self._cores, self.slowdown = group, cores, slowdown
        self._meter = UsageMeter(group)
        self._cpu = self._reported_cpu = self._meter.cpu()
        self._running = 0
        self._busy = self._starved = 0.0
        self._quota: tuple[int, int] | None = None
        self._set_quota()

    def tick(self, elapsed: float) -> None:
        before, self._cpu = self._cpu, self._meter.cpu()
        if self._cpu == before and not self._running:
            return
        threads = members(self._group.folder("cpu"), "cgroup.threads" if self._group.unified else "tasks")
        self._running = min(self._cores, sum(map(_is_runnable, threads)))
        self._busy += self._running * elapsed
        self._set_quota()

    def _set_quota(self) -> None:
        quota = (_SMALLEST_QUOTA_US * max(1, self._running), round(_SMALLEST_QUOTA_US * self.slowdown))
        if self.slowdown <= 1 or quota == self._quota:
            return
        self._quota = quota
        if self._group.unified:
            self._group.write("cpu.max", f"{quota[0]} {quota[1]}")
        else:
            self._group.write("cpu.cfs_period_us", quota[1])
            self._group.write("cpu.cfs_quota_us", quota[0])

    def starved(self) -> float:
        """Seconds so far in which its threads wanted a core for longer than their pacing explains."""
        explained = (self._cpu - self._reported_cpu) * self.slowdown * _TOLERANCE
        self._starved += max(0, self._busy - explained - _STARVATION_FLOOR)
        self._busy, self._reported_cpu = 0, self._cpu
        return self._starved


def run(channel: Channel, setup: dict[str, Any]) -> None:
    sites = {
        name: PacedSite(Cgroup(site["path"], site["unified"]), site["cores"], site["slowdown"])
        for name, site in setup.items()
    }
    channel.write({})
    last = time.monotonic()
    while True:
        asked = select.select([STDIN], [], [], _TICK)[0]
        now = time.monotonic()
        for site in sites.values():
            site.tick(now - last)
        last = now
        for message in channel.read() if asked else []:
            channel.write({"starved": sites[message["site"]].starved()})


if __name__ == "__main__":
    pipe = Channel()
    with suppress(BrokenPipeError):
        run(pipe, pipe.first())
