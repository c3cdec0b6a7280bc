"""Makes mapped files, such as a model's weights, count against a site's memory.

A cached page is charged to whoever read it first. So what the host has cached, a site would get for nothing.
"""

import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The pacer imports this file, and has no other use for the schema.
    from testbed.spec.services import Service

_LARGE = 2**20
_MOST_ENTRIES = 20_000  # Under each folder, the shallowest first.
_RSS_FILE = re.compile(r"RssFile:\s+(\d+) kB")


def readable_by(service: "Service", layers: list[str] | None, folder: str) -> list[str]:
    """The host's files and folders from which a service is likely to load a model."""
    if layers is None:  # A local process.
        words = [*(service.command or []), *service.environment.values()]
        here = os.path.join(folder, service.working_dir or "")
        return [here, *(os.path.join(here, word.rpartition("=")[2]) for word in words)]
    paths = [*layers, *(volume.source for volume in service.volumes if volume.type == "bind")]
    # A rig that is itself in a container reaches the host's files through its first process.
    return [path if os.path.exists(path) else f"/proc/1/root{path}" for path in paths if path]


def _entries(root: str) -> Iterator[str]:
    yield root
    folders = deque([root])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                yield entry.path
                if entry.is_dir(follow_symlinks=False) and entry.path not in ("/proc", "/sys", "/dev"):
                    folders.append(entry.path)


def evict(roots: Iterable[str]) -> None:
    """Drops the large files under `roots` from the host's cache, but for pages that a process has mapped."""
    for root in dict.fromkeys(map(os.path.normpath, roots)):
        for path in islice(_entries(root), _MOST_ENTRIES):
            with suppress(OSError):
                about = os.stat(path)
                if stat.S_ISREG(about.st_mode) and about.st_size >= _LARGE and about.st_blocks:
                    _drop(path)


def _drop(path: str) -> None:
    with open(path, "rb", buffering=0) as file:
        with suppress(OSError):  # A read-only filesystem may refuse.
            os.fdatasync(file)  # A page that is not yet written cannot be dropped.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def most_mapped(processes: Iterable[int]) -> int:
    """The most bytes of files that any one of them has in memory, whoever is charged for them."""
    sizes = [0]
    for pid in processes:
        with suppress(OSError):
            sizes += map(int, _RSS_FILE.findall(Path(f"/proc/{pid}/status").read_text(errors="replace")))
    return max(sizes) * 1024
