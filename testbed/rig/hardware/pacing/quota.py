"""A cgroup's CPU quota, used as a tap: each write lets one burst of work through."""

import os

from testbed.rig.hardware.cgroups import Cgroup

LEAST = 1e-3  # The kernel's.
OPEN = 1000.0  # Not "max", as the kernel patches its own code whenever the last quota goes.
_PERIOD_US = 1_000_000  # The longest, so that the kernel's own refills count for little.


class Quota:
    def __init__(self, group: Cgroup) -> None:
        self._group = group
        self._file = os.open(group.file("cpu.max" if group.unified else "cpu.cfs_quota_us"), os.O_RDWR)
        self._usage = os.open(group.file("cpu.stat" if group.unified else "cpuacct.usage"), os.O_RDONLY)
        self._written = b""
        self.is_open = True
        self.resets = 0

    def cpu_seconds(self) -> float:
        text = os.pread(self._usage, 64, 0)
        return int(text.split()[1]) / 1e6 if self._group.unified else int(text) / 1e9

    def allow(self, seconds: float) -> None:
        """In place of whatever was left, and of any debt."""
        if seconds == OPEN and self.is_open:
            return
        # systemd resets it whenever it reloads.
        if self._written and os.pread(self._file, 64, 0).strip() != self._written:
            self.resets, self._written = self.resets + 1, b""
        if not (self._written or self._group.unified):
            self._group.write("cpu.cfs_period_us", _PERIOD_US)
        self._written = b"%d" % round(max(LEAST, seconds) * 1e6) + b" %d" % _PERIOD_US * self._group.unified
        os.pwrite(self._file, self._written, 0)
        self.is_open = seconds == OPEN
