"""One site's disk. Docker mounts it, for a holder container, so the rig needs no right to mount."""

import errno
import fcntl
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from docker.types import Mount

from testbed.rig.owner import LABEL
from testbed.rig.storage.loop import LoopDevice
from testbed.rig.tiny_programs import create_holder
from testbed.syscalls import sync_file_system

_SHUT_DOWN, _WITHOUT_FLUSHING = 0x8004587D, struct.pack("I", 2)


class SiteDisk:
    def __init__(self, api: Any, tag: str, site: str, device: LoopDevice) -> None:
        self._api, self.device = api, device
        name, labels = f"{tag}_disk_{site}", {LABEL: tag}
        options = {"type": "ext4", "device": device.path, "o": "noinit_itable"}
        self._mountpoint = api.create_volume(name, driver_opts=options, labels=labels)["Mountpoint"]
        self._holder = create_holder(api, tag, {"mounts": [Mount("/disk", name)]}, name=name)
        self.mount()

    def mount(self) -> None:
        self._api.start(self._holder)
        self.folder = Path(f"/proc/{self._api.inspect_container(self._holder)['State']['Pid']}/root/disk")

    def unmount(self) -> None:
        self._api.kill(self._holder)
        self._api.wait(self._holder, timeout=30)

    def volume_options(self, name: str) -> dict[str, str]:
        """For a volume that is a folder of this disk. Docker still fills it from the image, as usual."""
        (self.folder / name).mkdir(exist_ok=True)
        return {"type": "none", "o": "bind", "device": f"{self._mountpoint}/{name}"}

    @contextmanager
    def _opened(self) -> Iterator[int]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def sync(self) -> None:
        with self._opened() as descriptor:
            sync_file_system(descriptor)

    def lose_unsynced_writes(self) -> None:
        with self._opened() as descriptor:
            fcntl.ioctl(descriptor, _SHUT_DOWN, _WITHOUT_FLUSHING)

    def fill(self, share: float) -> tuple[str, int]:
        """Adds a file, to leave `share` of the disk in use. Returns its name and its size."""
        usage = shutil.disk_usage(self.folder)
        wanted = usage.total if share >= 1 else round(share * (usage.used + usage.free)) - usage.used
        name, taken, step = f".filler-{uuid4().hex}", 0, wanted
        with (self.folder / name).open("wb") as file:
            while taken < wanted and step >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), taken, min(step, wanted - taken))
                    taken += min(step, wanted - taken)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 2
            return name, os.fstat(file.fileno()).st_blocks * 512
