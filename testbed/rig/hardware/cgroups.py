"""Control groups on v1 and v2, with or without systemd: making, emptying and removing them."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from testbed.errors import RigError
from testbed.rig.hardware.systemd import systemctl

ROOT = Path("/sys/fs/cgroup")
_V1_CONTROLLERS = ("memory", "cpu", "cpuacct", "cpuset", "freezer", "blkio")
_V2_CONTROLLERS = ("memory", "cpu", "cpuset", "io")


def is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def hierarchies() -> list[Path]:
    if is_unified():
        return [ROOT]
    return sorted({path.resolve() for path in ROOT.iterdir() if path.is_dir()})


@dataclass(frozen=True)
class Cgroup:
    path: str  # From the root of each hierarchy.
    unified: bool

    @classmethod
    def top(cls, name: str, *, as_slice: bool) -> "Cgroup":
        """Docker's systemd driver accepts only a slice as a parent."""
        return cls(f"{name}.slice" if as_slice else name, is_unified())

    @property
    def is_slice(self) -> bool:
        return self.path.endswith(".slice")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def docker_parent(self) -> str:
        return self.name if self.is_slice else f"/{self.path}"

    def child(self, name: str) -> "Cgroup":
        leaf = f"{self.name.removesuffix('.slice')}-{name}.slice" if self.is_slice else name
        return Cgroup(f"{self.path}/{leaf}", self.unified)

    def folder(self, controller: str) -> Path:
        return ROOT / self.path if self.unified else ROOT / controller / self.path

    def folders(self) -> list[Path]:
        controllers = [name for name in _V1_CONTROLLERS if self.unified or (ROOT / name).is_dir()]
        return list(dict.fromkeys(self.folder(name).resolve() for name in controllers))

    def file(self, name: str) -> Path:
        return self.folder(name.partition(".")[0]) / name

    def read(self, name: str) -> str:
        return read_small(self._quick_path(name)).decode().strip()

    def _quick_path(self, name: str) -> str:
        """As `file`, without pathlib, which would be most of the pacer's cost."""
        controller = "" if self.unified else name.partition(".")[0]
        return f"{ROOT}/{controller}/{self.path}/{name}"

    def write(self, name: str, value: object) -> None:
        with open(self._quick_path(name), "wb", buffering=0) as file:
            file.write(str(value).encode())

    def table(self, name: str) -> dict[str, int]:
        return read_table(self._quick_path(name))

    def create(self) -> None:
        if self.is_slice:
            # Each property makes systemd turn a controller on for the slice.
            properties = ("MemoryAccounting=yes", "CPUWeight=100", "IOAccounting=yes")
            systemctl(
                "set-property", "--runtime", self.name, *(properties if self.unified else properties[:1])
            )
            systemctl("start", self.name)
        if self.unified:
            parent = self.folder("").parent
            for controller in set(_V2_CONTROLLERS) & set((parent / "cgroup.controllers").read_text().split()):
                (parent / "cgroup.subtree_control").write_text(f"+{controller}")
        for folder in self.folders():
            folder.mkdir(exist_ok=True)
        if not self.unified and self.folder("cpuset").exists():
            for name in ("cpuset.cpus", "cpuset.mems"):  # A v1 cpuset starts empty and takes no process.
                self.write(name, (self.folder("cpuset").parent / name).read_text())

    def processes(self) -> set[int]:
        return members(self.folder("freezer"), "cgroup.procs")

    def freeze(self, frozen: bool) -> None:
        if self.unified:
            self.write("cgroup.freeze", int(frozen))
        else:
            self.write("freezer.state", "FROZEN" if frozen else "THAWED")

    @property
    def is_frozen(self) -> bool:
        if self.unified:
            return bool(self.table("cgroup.events")["frozen"])
        return self.read("freezer.state") == "FROZEN"

    def kill(self) -> int:
        """Kills every process in the group, and says how many there were."""
        return kill_members(self.folder("freezer"))


def read_small(path: Path | str) -> bytes:
    """One of the kernel's short files, in three system calls."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 16384)
    finally:
        os.close(descriptor)


def read_table(path: Path | str) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, read_small(path).decode().splitlines())}


def members(folder: Path, file: str) -> set[int]:
    found: set[int] = set()
    for group, _, _ in os.walk(folder):
        with suppress(OSError):  # A container's group goes when it exits.
            found.update(map(int, Path(group, file).read_bytes().split()))
    return found - {0}  # A process of another PID namespace reads as 0, and killing 0 kills our own group.


def kill_members(folder: Path) -> int:
    killed: set[int] = set()
    for _ in range(100):  # Until none has forked since the last look.
        found = members(folder, "cgroup.procs") - killed
        if not found:
            break
        for pid in sorted(found):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        killed |= found
    # On v1 a frozen process ignores SIGKILL until it is thawed.
    for group, _, files in os.walk(folder):
        for name, thawed in (("freezer.state", "THAWED"), ("cgroup.freeze", "0")):
            if name in files:
                with suppress(OSError):
                    Path(group, name).write_text(thawed)
    return len(killed)


def lift_quotas(folder: Path) -> None:
    """With its pacer gone, a group would get too little CPU time even to exit."""
    for group, _, files in os.walk(folder):
        for name, lifted in (("cpu.cfs_quota_us", "-1"), ("cpu.max", "max")):
            if name in files:
                with suppress(OSError):
                    Path(group, name).write_text(lifted)


def remove_tree(folder: Path, seconds: float = 10) -> None:
    deadline = time.monotonic() + seconds
    while True:
        for group, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(group)
        if not folder.exists():
            return
        if time.monotonic() > deadline:
            raise RigError(f"the cgroup {folder} still holds a process; `testbed clean` tries again")
        kill_members(folder)
        time.sleep(0.02)
