"""A disk's read and write rates, set for every block device of the host and proved by a timed transfer."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from testbed.errors import RigError
from testbed.rig.hardware.cgroups import Cgroup
from testbed.spec.disk import Disk

_PROOF_SECONDS = 0.5
_LARGEST_PROOF = 64 * 2**20
_TIMED_TRANSFER = """
import mmap, os, sys, time
folder, direction, size, *groups = sys.argv[1:]
file = os.open(folder, os.O_TMPFILE | os.O_RDWR | os.O_DIRECT)
block = mmap.mmap(-1, int(size))
if direction == "read":
    os.write(file, block)
for group in groups:
    with open(group + "/cgroup.procs", "w") as members:
        members.write("0")
began = time.monotonic()
(os.preadv if direction == "read" else os.pwritev)(file, [block], 0)
print(time.monotonic() - began)
"""


def _devices() -> dict[str, str]:
    """Each disk's path, by its numbers. Swap in memory and unused loop devices are no disks."""
    return {
        (disk / "dev").read_text().strip(): f"/dev/{disk.name.replace('!', '/')}"
        for disk in Path("/sys/block").iterdir()
        if not disk.name.startswith(("zram", "ram", "loop", "sr"))
        and (disk / "dev").exists()
        and int((disk / "size").read_text())
    }


class Rates:
    def __init__(self, disk: Disk) -> None:
        self._rates = {name: rate for name in ("read", "write") if (rate := getattr(disk, name))}
        self._devices = _devices()

    def include(self, loop_device: str) -> None:
        self._devices[Path("/sys/block", Path(loop_device).name, "dev").read_text().strip()] = loop_device

    def apply(self, group: Cgroup) -> None:
        try:
            for numbers in self._devices:
                for name, rate in self._rates.items():
                    if group.unified:
                        group.write("io.max", f"{numbers} {name[0]}bps={rate}")
                    else:
                        group.write(f"blkio.throttle.{name}_bps_device", f"{numbers} {rate}")
        except OSError as error:
            raise RigError(f"this kernel cannot limit a disk's rate: {error.strerror}") from error

    def for_container(self) -> dict[str, Any]:
        """On cgroup v1 a limit holds only for the very group that has it."""
        return {
            f"device_{name}_bps": [{"Path": path, "Rate": rate} for path in self._devices.values()]
            for name, rate in self._rates.items()
        }

    def unproved(self, group: Cgroup, folder: Path) -> list[str]:
        """The directions in which a transfer from inside `group` was not held back."""
        return [name for name, rate in self._rates.items() if not _is_held_back(group, folder, name, rate)]


def _is_held_back(group: Cgroup, folder: Path, direction: str, rate: int) -> bool:
    size = max(1, min(round(rate * _PROOF_SECONDS), _LARGEST_PROOF) // 4096) * 4096
    command = [
        sys.executable,
        "-S",
        "-c",
        _TIMED_TRANSFER,
        folder,
        direction,
        str(size),
        group.folder("blkio"),
    ]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=120, check=False)
    # The kernel lets a first slice of a tenth of a second through at once.
    return done.returncode == 0 and float(done.stdout) >= (size / rate - 0.1) * 0.6
