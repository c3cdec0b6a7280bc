"""How long a site that no pacer watches has waited for a core, by the kernel's count for each thread."""

from contextlib import suppress
from itertools import islice

from testbed.rig.hardware.cgroups import Cgroup, members, read_small
from testbed.rig.hardware.usage import cpu_seconds

_MOST_THREADS = 200  # The oldest. One that starts and ends between two looks is missed anyway.
_OWN_SHARE = 0.5  # Of a core. A site that is busier may be waiting for itself.


class Waiting:
    def __init__(self, group: Cgroup, now: float) -> None:
        self._group = group
        self._by_thread: dict[int, float] = {}
        self._looked, self._cpu, self._total = now, 0.0, 0.0

    def total(self, now: float) -> float:
        elapsed, self._looked = now - self._looked, now
        cpu_before, self._cpu = self._cpu, cpu_seconds(self._group)
        before, self._by_thread = self._by_thread, {}
        threads = members(self._group.folder("cpu"), "cgroup.threads" if self._group.unified else "tasks")
        for thread in islice(sorted(threads), _MOST_THREADS):
            with suppress(OSError, IndexError):  # It has ended.
                self._by_thread[thread] = int(read_small(f"/proc/{thread}/schedstat").split()[1]) / 1e9
        if self._cpu - cpu_before < _OWN_SHARE * elapsed:
            waits = (seconds - before.get(thread, 0) for thread, seconds in self._by_thread.items())
            self._total += min(elapsed, sum(wait for wait in waits if wait > 0))
        return round(self._total, 6)
