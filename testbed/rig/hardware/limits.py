"""A site's memory and cores on its cgroup: set, read back, and put back if something resets them."""

import os
from dataclasses import dataclass

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.systemd import systemctl


@dataclass(frozen=True)
class Limits:
    group: Cgroup
    memory: int | None
    cpus: list[int] | None

    def _files(self) -> dict[str, str]:
        files = {}
        if self.memory is not None:
            page = os.sysconf("SC_PAGE_SIZE")
            size = str(self.memory // page * page)
            if self.group.unified:
                files = {"memory.max": size, "memory.swap.max": "0"}
            else:
                files = {"memory.limit_in_bytes": size, "memory.memsw.limit_in_bytes": size}
            swap = list(files)[1]
            if not self.group.file(swap).exists() and not _host_has_swap():
                del files[swap]
        if self.cpus is not None:
            files["cpuset.cpus"] = cpu_list(self.cpus)
        return files

    def apply(self) -> None:
        if self.group.is_slice:
            # What is written straight to a slice's files vanishes at `systemctl daemon-reload`.
            properties = [f"MemoryMax={self.memory}", "MemorySwapMax=0"] if self.memory else []
            properties += [f"AllowedCPUs={cpu_list(self.cpus)}"] if self.cpus else []
            if properties:
                systemctl("set-property", "--runtime", self.group.name, *properties)
        self.restore()

    def restore(self) -> list[str]:
        """Writes each limit that does not read back as it should, and returns their names."""
        wrong = self.unenforced()
        for name in wrong:
            try:
                self.group.write(name, self._files()[name])
            except OSError:
                continue  # `unenforced` still lists it.
        return wrong

    def unenforced(self) -> list[str]:
        files = self._files()
        return [n for n in files if not self.group.file(n).exists() or self.group.read(n) != files[n]]


def _host_has_swap() -> bool:
    with open("/proc/swaps") as swaps:
        return len(swaps.readlines()) > 1


def cpu_list(cpus: list[int]) -> str:
    """The kernel's own spelling, such as `0-2,5`."""
    firsts = [cpu for cpu in sorted(cpus) if cpu - 1 not in cpus]
    lasts = [cpu for cpu in sorted(cpus) if cpu + 1 not in cpus]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
