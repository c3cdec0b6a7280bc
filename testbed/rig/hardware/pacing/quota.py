"""A cgroup's CPU quota, used as a tap: each write lets one burst of work through."""

import os
from typing import NamedTuple

from testbed.rig.hardware.cgroups import Cgroup

LEAST = 1e-3  # The kernel's.
OPEN = 1000.0  # Not "max", as the kernel patches its own code whenever the last quota goes.
_LONGEST_PERIOD = 1.0


class Allowance(NamedTuple):
    """CPU time, and how often the kernel gives it again: by default, too seldom to count."""

    seconds: float
    every: float = _LONGEST_PERIOD


class Quota:
    def __init__(self, group: Cgroup) -> None:
        self._group = group
        self._file = os.open(group.file("cpu.max" if group.unified else "cpu.cfs_quota_us"), os.O_RDWR)
        self._usage = os.open(group.file("cpu.stat" if group.unified else "cpuacct.usage"), os.O_RDONLY)
        self._written, self._period = b"", 0
        self._last: Allowance | None = None
        self.resets = 0

    def cpu_seconds(self) -> float:
        text = os.pread(self._usage, 64, 0)
        return int(text.split()[1]) / 1e6 if self._group.unified else int(text) / 1e9

    def allow(self, allowance: Allowance) -> None:
        """In place of whatever was left, and of any debt."""
        # systemd resets it whenever it reloads.
        if self._written and os.pread(self._file, 64, 0).strip() != self._written:
            self.resets, self._period = self.resets + 1, 0
        elif allowance == self._last and (allowance.seconds == OPEN or allowance.every < _LONGEST_PERIOD):
            return
        period = round(min(allowance.every, _LONGEST_PERIOD) * 1e6)
        if period != self._period and not self._group.unified:
            self._group.write("cpu.cfs_period_us", period)
        quota = b"%d" % round(max(LEAST, allowance.seconds) * 1e6)
        self._written = b"%b %d" % (quota, period) if self._group.unified else quota
        self._last, self._period = allowance, period
        os.pwrite(self._file, self._written, 0)
