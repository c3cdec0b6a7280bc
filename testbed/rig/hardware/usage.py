"""Reads what a site's services use."""

from contextlib import suppress

from testbed.rig.hardware.cgroups import Cgroup


class UsageMeter:
    def __init__(self, group: Cgroup) -> None:
        self._group = group
        self._peak = 0
        self._high_water = 0

    def cpu(self) -> float:
        if self._group.unified:
            return self._group.table("cpu.stat")["usage_usec"] / 1e6
        return int(self._group.read("cpuacct.usage")) / 1e9

    def memory(self) -> dict[str, int]:
        group = self._group
        stat = group.table("memory.stat")
        if group.unified:
            names = ("anon", "file", "file_mapped", "shmem", "pgmajfault")
        else:
            names = ("total_rss", "total_cache", "total_mapped_file", "total_shmem", "total_pgmajfault")
        anon, cache, mapped, shared, major_faults = (stat.get(name, 0) for name in names)
        # Shared memory counts as mapped while it is, so adding the two would count it twice.
        held = anon + max(mapped, shared)
        charged = int(group.read("memory.current" if group.unified else "memory.usage_in_bytes"))
        # The kernel's mark sees peaks between samples, but includes cache that nobody holds.
        self._peak = max(self._peak, held, self._new_high_water() - max(0, charged - held))
        return {
            "memory": held,
            "memory_anon": anon,
            "memory_file": cache,
            "memory_peak": self._peak,
            "major_faults": major_faults,
        }

    def _new_high_water(self) -> int:
        """The most that was charged since the last call, or 0 where the kernel cannot say."""
        if not self._group.unified:
            mark = int(self._group.read("memory.max_usage_in_bytes"))
            self._group.write("memory.max_usage_in_bytes", 0)
            return mark
        with suppress(FileNotFoundError):  # memory.peak came with Linux 5.19.
            if (mark := int(self._group.read("memory.peak"))) > self._high_water:
                self._high_water = mark
                return mark
        return 0
