"""Which files the services of one site are shown, and keeping those that change up to date."""

import os
import threading
import time
from pathlib import Path

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.views.files import Tree, rewrite, write_views
from testbed.rig.hardware.views.proc import CpuTimes, arm_cpuinfo, meminfo, native_cpuinfo
from testbed.rig.hardware.views.sysfs import CPU_FOLDER, NODE_FOLDER, cpu_folder, node_folder
from testbed.spec.hardware import Hardware

_CPUINFO, _MEMINFO, _STAT = "/proc/cpuinfo", "/proc/meminfo", "/proc/stat"


class SiteViews:
    def __init__(self, hardware: Hardware, cpus: list[int], group: Cgroup) -> None:
        self._hardware, self._cpus, self._group = hardware, cpus, group
        self._hosts_meminfo = Path(_MEMINFO).read_text()
        self._times = CpuTimes(Path(_STAT).read_text(), cpus, time.monotonic())
        self._shared: dict[str, Path] | None = None
        self._writing = threading.Lock()

    @property
    def memory_ceiling(self) -> int | None:
        """What a service's own cgroup is to show as its limit, which a JVM takes for the machine's memory.

        It lies above the site's budget, so it is never the limit that is reached.
        """
        memory, budget = self._hardware.memory, self._hardware.budget
        return None if memory is None or budget is None else max(memory, budget + 2**20)

    def write(
        self, scratch: Path, service: Cgroup, *, is_local: bool, emulating: str | None
    ) -> dict[str, Path]:
        """The files and folders to mount in a service, by the path that each covers."""
        with self._writing:
            if self._shared is None:
                self._shared = write_views(scratch / f"views-{self._group.name}", self._of_the_site())
        own = self._of_the_cgroups(service) if is_local else {}
        if emulating:
            own[_CPUINFO] = arm_cpuinfo(emulating, self._cpus)
        return self._shared | write_views(scratch / f"views-{self._group.name}-{service.name}", own)

    def refresh(self, *, taken: int, cached: int, busy: float) -> None:
        """`busy` is the seconds for which the site's cores have had work, added over the cores."""
        views = self._shared or {}
        if _MEMINFO in views:
            rewrite(views[_MEMINFO], self._meminfo(taken, cached))
        if _STAT in views:
            rewrite(views[_STAT], self._times.stat(time.monotonic(), busy))

    def _meminfo(self, taken: int, cached: int) -> str:
        hardware = self._hardware
        return meminfo(self._hosts_meminfo, hardware.memory or 0, hardware.kept_by_os + taken, cached)

    def _of_the_site(self) -> dict[str, str | Tree]:
        hardware, cpus = self._hardware, self._cpus
        contents: dict[str, str | Tree] = {}
        if hardware.memory:
            contents[_MEMINFO] = self._meminfo(0, 0)
        if hardware.cores:
            contents[_CPUINFO] = native_cpuinfo(Path(_CPUINFO).read_text(), cpus)
            contents[_STAT] = self._times.stat(time.monotonic(), 0)
            contents[CPU_FOLDER] = cpu_folder(Path(CPU_FOLDER), cpus)
        if (hardware.cores or hardware.memory) and Path(NODE_FOLDER).exists():
            hosts_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            contents[NODE_FOLDER] = node_folder(cpus, hardware.memory or hosts_memory)
        return contents

    def _of_the_cgroups(self, service: Cgroup) -> dict[str, str]:
        """Unlike a container, a local process can read the pacer's quota, and would count its cores by it."""
        unified = service.unified
        quota, none = ("cpu.max", "max 100000\n") if unified else ("cpu.cfs_quota_us", "-1\n")
        contents = {str(group.file(quota)): none for group in (self._group, service)}
        if ceiling := self.memory_ceiling:
            contents[str(service.file("memory.max" if unified else "memory.limit_in_bytes"))] = f"{ceiling}\n"
        return contents
