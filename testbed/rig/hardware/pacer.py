"""The pacer's process: makes each core of a site slower, and measures how slow it came out.

A fixed quota is a budget, not a slow core. So the period is `slowdown` ms, and the quota is 1 ms for each
thread that wants to run, up to the site's cores.
"""

import os
import select
import threading
import time
from contextlib import suppress

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.demand import Demand
from testbed.rig.hardware.measure import probe
from testbed.rig.hardware.usage import cpu_seconds
from testbed.wire.channel import STDIN, Channel
from testbed.wire.pacer import Paced, PaceOrder, PacerSetup

_TICK, _LONGEST_TICK = 0.01, 0.1
_TICKING_SHARE = 0.05  # Of a core. On a slow host, or with many sites, the pacer looks less often.
_PROBING = 0.5
_SMALLEST_QUOTA_US, _LONGEST_PERIOD_US = 1000, 1_000_000
# Sampling cannot tell less than this from noise, in a half-second window.
_STARVATION_FLOOR = 0.05
_TOLERANCE = 1.25
_CLOCK_MONOTONIC_COARSE = 6  # Its resolution is the kernel's own tick.
_NUDGING_SHARE = 0.03  # Of a core, for all cores together.
_NUDGES_A_ROUND = 100
# A site that rests for a fifth of the time can go ahead of the host's other work without holding it up.
_SLOWDOWN_TO_GO_FIRST, _WEIGHT = 1.25, 20


class Quota:
    """A group's CPU quota, put back if something resets it, as systemd does whenever it reloads."""

    def __init__(self, group: Cgroup) -> None:
        self._group = group
        self._files: dict[str, str] = {}
        self.resets = 0

    def set(self, cores: int, slowdown: float) -> None:
        period = min(round(_SMALLEST_QUOTA_US * slowdown), _LONGEST_PERIOD_US)
        quota = _SMALLEST_QUOTA_US * cores if slowdown > 1 else "max" if self._group.unified else -1
        weight = _WEIGHT if slowdown >= _SLOWDOWN_TO_GO_FIRST else 1
        if self._group.unified:
            wanted = {"cpu.max": f"{quota} {period}", "cpu.weight": str(100 * weight)}
        else:
            wanted = {"cpu.cfs_quota_us": str(quota), "cpu.cfs_period_us": str(period)}
            wanted["cpu.shares"] = str(1024 * weight)
        if slowdown <= 1 and not self._files:
            return
        quota_file = next(iter(wanted))
        if self._files and self._group.read(quota_file) != self._files[quota_file]:
            self.resets += 1
            self._files = {}
        for name, value in wanted.items():
            if self._files.get(name) != value:  # Each write hands out a fresh quota.
                self._group.write(name, value)
        self._files = wanted


class PacedSite:
    def __init__(self, group: Cgroup, cores: int, slowdown: float) -> None:
        self._group, self._cores, self._slowdown = group, cores, slowdown
        self._demand, self._quota = Demand(group), Quota(group)
        self._cpu = self._reported_cpu = cpu_seconds(group)
        self._running = 0
        self._busy = self._reported_busy = self._starved = 0.0
        self._quota.set(1, slowdown)

    def tick(self, now: float, elapsed: float) -> None:
        before, self._cpu = self._cpu, cpu_seconds(self._group)
        if self._cpu == before and not self._running:
            return
        self._running = min(self._cores, self._demand.count(self._cpu - before, now))
        self._busy += self._running * elapsed
        self._quota.set(max(1, self._running), self._slowdown)

    def report(self, slowdown: float, speed: float) -> Paced:
        """The totals so far. From now on the site is paced by `slowdown`."""
        explained = (self._cpu - self._reported_cpu) * self._slowdown * _TOLERANCE
        self._starved += max(0, self._busy - self._reported_busy - explained - _STARVATION_FLOOR)
        self._reported_busy, self._reported_cpu = self._busy, self._cpu
        self._slowdown = slowdown
        self._quota.set(max(1, self._running), slowdown)
        return Paced(
            busy=self._busy,
            starved=self._starved,
            resets=self._quota.resets,
            loses_track=self._cores > 1 and self._demand.loses_track,
            probe=speed,
        )


def _hurry() -> None:
    """Puts the calling thread ahead of all ordinary ones, where that is allowed."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))


def _start_nudging(cpus: set[int]) -> None:
    """The kernel checks a quota only at its tick, often 4 ms, and on switching threads. So cause switches."""

    def nudge(cpu: int) -> None:
        os.sched_setaffinity(0, {cpu})
        _hurry()
        interval = 1e-3
        while True:
            began = time.thread_time()
            for _ in range(_NUDGES_A_ROUND):
                time.sleep(interval)
            cost = (time.thread_time() - began) / _NUDGES_A_ROUND
            interval = max(1e-3, cost * len(cpus) / _NUDGING_SHARE)

    if time.clock_getres(_CLOCK_MONOTONIC_COARSE) > 1.5e-3:
        for cpu in cpus:
            threading.Thread(target=nudge, args=(cpu,), daemon=True).start()


def run(channel: Channel[PacerSetup, PaceOrder, Paced]) -> None:
    setup = channel.setup()["sites"]
    sites = {
        name: PacedSite(Cgroup(site["path"], site["unified"]), len(site["cpus"]), site["slowdown"])
        for name, site in setup.items()
    }
    _start_nudging({cpu for site in setup.values() if site["slowed"] for cpu in site["cpus"]})
    _hurry()
    channel.ready()
    last = probed = time.monotonic()
    speed, tick, cost = probe(), _TICK, 0.0

    def obey(order: PaceOrder) -> Paced:
        return sites[order["site"]].report(order["slowdown"], speed)

    while True:
        asked = select.select([STDIN], [], [], max(0, last + tick - time.monotonic()))[0]
        if (now := time.monotonic()) >= last + tick:
            began = time.thread_time()
            for site in sites.values():
                site.tick(now, now - last)
            cost += (time.thread_time() - began - cost) / 10
            last, tick = now, min(max(_TICK, cost / _TICKING_SHARE), _LONGEST_TICK)
        if now > probed + _PROBING:
            speed, probed = probe(), now
        if asked:
            channel.answer(obey)


if __name__ == "__main__":
    run(Channel())
