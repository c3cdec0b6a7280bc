"""An empty ext4 file system on a loop device. Its file has no name, so it goes with its last user."""

import errno
import fcntl
import os
import shutil
import stat
import struct
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from testbed.errors import RigError
from testbed.rig.leftovers import scratch_root

_GET_FREE, _SET_FILE, _SET_STATUS, _SET_DIRECT_IO = 0x4C82, 0x4C00, 0x4C04, 0x4C08
_AUTOCLEAR = struct.pack("52xI176x", 4)


class LoopDevice:
    def __init__(self, size: int) -> None:
        with tempfile.TemporaryFile(dir=scratch_root()) as file:
            file.truncate(size)
            _format(file.fileno())
            try:
                self.path, self._descriptor = _attach(file.fileno())
            except OSError as error:
                raise RigError(f"no loop device for a disk: {error.strerror}; try `modprobe loop`") from error

    def is_mounted(self) -> bool:
        try:
            os.close(os.open(self.path, os.O_RDONLY | os.O_EXCL))
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return True
        return False

    def close(self) -> None:
        os.close(self._descriptor)


def _format(descriptor: int) -> None:
    program = shutil.which("mkfs.ext4", path=f"{os.environ.get('PATH')}:/usr/sbin:/sbin")
    if program is None:
        raise RigError("a disk needs mkfs.ext4; install e2fsprogs")
    options = ["-qF", "-m0", "-b4096", "-Elazy_itable_init=1,lazy_journal_init=1,nodiscard"]
    done = subprocess.run(
        [program, *options, f"/proc/self/fd/{descriptor}"],
        pass_fds=[descriptor],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    if done.returncode != 0:
        raise RigError(f"mkfs.ext4 failed: {done.stderr.strip()}")


def _node(path: str, kind: int, numbers: str) -> str:
    with suppress(FileExistsError):  # A container's /dev starts without it.
        os.mknod(path, kind | 0o600, os.makedev(*map(int, numbers.split(":"))))
    return path


def _attach(file: int) -> tuple[str, int]:
    for _ in range(100):  # Another process may take the free device first.
        with open(_node("/dev/loop-control", stat.S_IFCHR, "10:237")) as control:
            name = f"loop{fcntl.ioctl(control, _GET_FREE)}"
        path = _node(f"/dev/{name}", stat.S_IFBLK, Path("/sys/block", name, "dev").read_text())
        device = os.open(path, os.O_RDWR)
        try:
            fcntl.ioctl(device, _SET_FILE, file)
        except OSError as error:
            os.close(device)
            if error.errno != errno.EBUSY:
                raise
            continue
        fcntl.ioctl(device, _SET_STATUS, _AUTOCLEAR)
        with suppress(OSError):  # Without it, the host only caches each block twice.
            fcntl.ioctl(device, _SET_DIRECT_IO, 1)
        return path, device
    raise OSError(errno.EBUSY, "each was taken by another process")
