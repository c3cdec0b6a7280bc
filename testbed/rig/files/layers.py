"""Two ways to give a trial a path of its own. Each shows `root` at `view`, and never writes to `root`."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from testbed.rig.files.snapshot import Snapshot, Stamp
from testbed.rig.hardware.page_cache import evict
from testbed.syscalls import mount

_COPYING_DEADLINE = 280


class Change(NamedTuple):
    """A regular file that the trial wrote."""

    path: Path  # As the user knows it.
    stored: Path
    size: int


class Layer(Protocol):
    root: Path
    view: Path

    def changes(self) -> Iterator[Change]: ...


class Overlay:
    """Costs nothing until a file is opened for writing, when the kernel copies that file."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.view, self._upper = root, folder / "view", folder / "upper"
        for made in (self.view, self._upper, folder / "work"):
            made.mkdir()
        about = root.stat()  # The view's top takes its owner and mode from the upper folder.
        os.chown(self._upper, about.st_uid, about.st_gid)
        shutil.copystat(root, self._upper)
        with ExitStack() as opened:
            # By descriptor, since a comma or a colon in a name would be read as an option's end.
            lower = os.open(root, os.O_PATH)
            opened.callback(os.close, lower)
            layers = f"lowerdir=/proc/self/fd/{lower},upperdir={self._upper},workdir={folder}/work"
            # With redirects, a folder can be renamed. With no metacopy, each upper file is whole.
            mount("testbed", str(self.view), "overlay", options=f"{layers},redirect_dir=on,metacopy=off")

    def _uppers(self) -> Iterator[tuple[Change, Stamp | None, Stamp]]:
        for stored, stamp in Snapshot(self._upper).files.items():
            path, original = self.root / Path(stored).relative_to(self._upper), None
            with suppress(OSError):
                original = Stamp.of(path.lstat())
            if stamp.is_regular:
                yield Change(path, Path(stored), stamp.size), original, stamp

    def changes(self) -> Iterator[Change]:
        return (change for change, original, stamp in self._uppers() if stamp != original)

    def copied_on_opening(self) -> dict[Path, int]:
        return {change.path: original.size for change, original, _ in self._uppers() if original}


class Copy:
    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.view = root, folder / "copy"
        command = ["cp", "-aH", "--reflink=auto", str(root), str(self.view)]
        done = subprocess.run(command, capture_output=True, timeout=_COPYING_DEADLINE, check=False)
        if done.returncode != 0:
            raise OSError(
                f"{root} could not be copied: {done.stderr.decode(errors='replace').strip()[-300:]}"
            )
        evict([str(self.view)])  # Or a model would be charged to the rig's memory, and not to the site's.
        self._before = Snapshot(self.view)

    def changes(self) -> Iterator[Change]:
        for stored in map(Path, self._before.changes()):
            with suppress(OSError):  # It was removed.
                if (stamp := Stamp.of(stored.lstat())).is_regular:
                    yield Change(self.root / stored.relative_to(self.view), stored, stamp.size)
