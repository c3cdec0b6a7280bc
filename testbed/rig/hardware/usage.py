"""Reads what a site's services use."""

import os
from contextlib import suppress

from testbed.history.devices import ServiceUsage
from testbed.rig.hardware.cgroups import Cgroup, read_small
from testbed.rig.hardware.page_cache import most_mapped

_PAGE = os.sysconf("SC_PAGE_SIZE")
_SHARED_LIBRARIES = 32 * 2**20  # A local process may share this much with the host's other programs.
_V1_NAMES = {"anon": "rss", "file": "cache", "file_mapped": "mapped_file"}
_COUNTERS = ("anon", "file", "file_mapped", "shmem", "pgmajfault", "workingset_refault_file")


def cpu_seconds(group: Cgroup) -> float:
    if group.unified:
        return group.table("cpu.stat")["usage_usec"] / 1e6
    return int(group.read("cpuacct.usage")) / 1e9


def _refresh_from_below(group: Cgroup) -> None:
    """While a child is due for adding up, the kernel stops telling its parent of changes.

    The parent's memory.stat can then stand still for 2 s. Reading the child's ends that.
    """
    for parent, children, _ in os.walk(group.folder("memory"), topdown=False):
        for child in children:
            with suppress(OSError):  # A container's group goes when it exits.
                read_small(f"{parent}/{child}/memory.stat")


def _memory_stat(group: Cgroup) -> dict[str, int]:
    stat = group.table("memory.stat")
    return {n: stat.get(n if group.unified else f"total_{_V1_NAMES.get(n, n)}", 0) for n in _COUNTERS}


def _held(counters: dict[str, int]) -> int:
    # Shared memory counts as mapped while it is, so adding the two would count it twice.
    return counters["anon"] + max(counters["file_mapped"], counters["shmem"])


def _reread(counters: dict[str, int]) -> int:
    # Before Linux 5.9 only the faults are counted, and not what was read ahead of them.
    return (counters["workingset_refault_file"] or counters["pgmajfault"]) * _PAGE


def service_usage(group: Cgroup) -> ServiceUsage:
    """Call it after its site's meter, which brings the kernel's counts up to date."""
    counters, stat = _memory_stat(group), group.table("cpu.stat")
    throttled = stat.get("throttled_usec", 0) / 1e6 + stat.get("throttled_time", 0) / 1e9
    return ServiceUsage(
        cpu=round(cpu_seconds(group), 4),
        throttled=round(throttled, 4),
        memory=_held(counters),
        reread=_reread(counters),
    )


def _memory_counters(group: Cgroup) -> dict[str, int]:
    _refresh_from_below(group)
    counters = _memory_stat(group)
    charged = group.read("memory.current" if group.unified else "memory.usage_in_bytes")
    return counters | {"charged": int(charged)}


class UsageMeter:
    def __init__(self, group: Cgroup, other_work: Cgroup | None) -> None:
        """`other_work` holds the other work of `pressure` faults, whose memory is not the services'."""
        self._group, self._other_work = group, other_work
        self._peak = self._high_water = self._theirs = 0
        self.taken = 0  # What could not simply be dropped at the last reading, the other work's included.

    def memory(self) -> dict[str, int]:
        # Read on both sides of the cgroup's count, so that a mapping that comes or goes is not taken for one
        # that another cgroup pays for.
        processes = self._group.processes()
        mapped_before = most_mapped(processes)
        counters = _memory_counters(self._group)
        uncharged = min(mapped_before, most_mapped(processes)) - counters["file_mapped"]
        uncharged = uncharged if uncharged > _SHARED_LIBRARIES else 0
        self.taken = counters["anon"] + counters["shmem"]
        theirs_before, self._theirs = self._theirs, 0
        if self._other_work is not None:
            theirs = _memory_counters(self._other_work)
            counters = {name: max(0, count - theirs[name]) for name, count in counters.items()}
            self._theirs = theirs["charged"]
        held = _held(counters)
        # The kernel's mark sees peaks between samples, but includes cache that nobody holds.
        not_held = max(0, counters["charged"] - held) + max(theirs_before, self._theirs)
        self._peak = max(self._peak, held + uncharged, self._new_high_water() - not_held)
        return {
            "memory": held + uncharged,
            "uncharged": uncharged,
            "memory_anon": counters["anon"],
            "memory_file": counters["file"],
            "memory_peak": self._peak,
            "major_faults": counters["pgmajfault"],
            "reread": _reread(counters),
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
