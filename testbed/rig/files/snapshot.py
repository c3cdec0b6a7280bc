"""Tells which files under a path were made, changed or removed, without reading any."""

import os
import stat
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MOST_ENTRIES = 200_000  # The shallowest first.
_NOT_STATE = {".git", "__pycache__"}


class Stamp(NamedTuple):
    size: int
    modified: int
    is_regular: bool

    @classmethod
    def of(cls, about: os.stat_result) -> "Stamp":
        return cls(about.st_size, about.st_mtime_ns, stat.S_ISREG(about.st_mode))


class Snapshot:
    def __init__(self, root: Path, ignored: Collection[str] = ()) -> None:
        self._root, self._ignored = root, ignored
        self.files: dict[str, Stamp] = {}
        self._unlisted: set[str] = set()  # Folders of which nothing is known.
        with suppress(OSError):
            if not root.is_dir():
                self.files[str(root)] = Stamp.of(root.stat())
        folders = deque([] if self.files else [str(root)])
        while folders and len(self.files) < _MOST_ENTRIES:
            folders += self._list(folders.popleft())
        self._unlisted.update(folders)

    def _list(self, folder: str) -> Iterator[str]:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in _NOT_STATE or entry.path in self._ignored:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield entry.path
                else:
                    with suppress(OSError):
                        self.files[entry.path] = Stamp.of(entry.stat(follow_symlinks=False))

    @property
    def is_whole(self) -> bool:
        return not self._unlisted

    @property
    def size(self) -> int:
        return sum(stamp.size for stamp in self.files.values())

    def changes(self) -> list[str]:
        """Since it was taken."""
        now = Snapshot(self._root, self._ignored)
        unknown = tuple(f"{folder}/" for folder in self._unlisted | now._unlisted)
        differing = {path for path, _ in self.files.items() ^ now.files.items()}
        return sorted(path for path in differing if not path.startswith(unknown))
