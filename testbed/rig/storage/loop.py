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

# Unlike /tmp, this is a real disk on most hosts, so what is written does not count as memory.
ON_DISK = "/var/tmp"
_GET_FREE, _SET_FILE, _SET_STATUS, _SET_DIRECT_IO = 0x4C82, 0x4C00, 0x4C04, 0x4C08
_AUTOCLEAR = struct.pack("52xI176x", 4)


class LoopDevice:
    def __init__(self, size: int) -> None:
        with tempfile.TemporaryFile(dir=ON_DISK) as file:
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


def _attach(file: int) -> tuple[str, int]:
    for _ in range(100):  # Another process may take the free device first.
        with open("/dev/loop-control") as control:
            name = f"loop{fcntl.ioctl(control, _GET_FREE)}"
        path = f"/dev/{name}"
        with suppress(FileExistsError):  # A container's /dev starts without it.
            major, minor = map(int, Path("/sys/block", name, "dev").read_text().split(":"))
            os.mknod(path, stat.S_IFBLK | 0o600, os.makedev(major, minor))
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
