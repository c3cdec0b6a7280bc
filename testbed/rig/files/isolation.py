"""One trial's view of the user's files, and the account of what it wrote.

Each area gets an overlay, or else a copy. One that can have neither is shared, and watched.
"""

import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from testbed.rig.control import Control
from testbed.rig.files.areas import Areas
from testbed.rig.files.layers import Change, Copy, Layer, Overlay
from testbed.rig.files.mount_table import file_system_of, listening_sockets, mount_table
from testbed.rig.files.snapshot import Snapshot
from testbed.spec.quantities import format_size
from testbed.wire.orders import Written, WrittenFile

LARGEST_COPY = 256 * 2**20
_MOST_FILES_KEPT = 10_000
_SLOW_TO_COPY = 64 * 2**20
# Their servers judge access by who asks, and under an overlay root would be asking.
_REMOTE = ("nfs", "cifs", "smb", "fuse", "9p", "virtiofs", "ceph", "afs")


class Files:
    def __init__(
        self,
        scratch: Path,
        areas: Areas,
        ignored: Collection[str] = (),
        engine_sees: Callable[[Path], bool] = lambda mount_point: True,
    ) -> None:
        """`ignored` is written by the testbed. The mounts are under `scratch`, and go when it is removed."""
        self._scratch, self._areas, self._ignored, self._engine_sees = scratch, areas, ignored, engine_sees
        # None: the user's own shows there, although it lies within a layer.
        self._layers: dict[Path, Layer | None] = {}
        self._watched: dict[Path, Snapshot] = {}

    def doubt_if_changed(self, control: Control, left_by_earlier_trials: Collection[str]) -> None:
        if left_by_earlier_trials:
            control.doubt(
                "files_not_isolated",
                f"an earlier condition wrote {_some(left_by_earlier_trials)}, which this host could not keep "
                "apart, so this one did not start from the same files; play it alone, with `--only`",
            )

    def begin(self, *, writes_through: bool) -> None:
        areas = self._areas
        for path in areas.unseen_by_engine:
            if self._layer_over(path) is None:
                self._layers[path] = Copy(path, self._new_folder())
        if not writes_through and (areas.declared or areas.customary):
            self._overlay(
                {path if os.path.isdir(path) else path.parent for path in areas.declared + areas.customary}
            )
        for path in areas.declared:
            if self._layer_over(path) is None and self._watched.keys().isdisjoint(path.parents):
                before = Snapshot(path, self._ignored)
                if writes_through or not self._copy(path, before):
                    self._watched[path] = before

    def _overlay(self, folders: set[Path]) -> None:
        table = mount_table()
        # An overlay shows neither what is mounted beneath its folder, nor a socket's listener.
        beyond_reach = [*table, *listening_sockets()]
        for folder in sorted(folders, key=lambda folder: len(folder.parts)):
            if self._layer_over(folder) or folder == folder.parent:
                continue
            if not file_system_of(folder, table).startswith(_REMOTE):
                with suppress(OSError):
                    if self._engine_sees((overlay := Overlay(folder, self._new_folder())).view):
                        self._layers |= dict.fromkeys(p for p in beyond_reach if folder in p.parents)
                        self._layers[folder] = overlay

    def _copy(self, path: Path, measured: Snapshot) -> bool:
        if measured.is_whole and measured.size <= LARGEST_COPY and not self._scratch.is_relative_to(path):
            with suppress(OSError):
                self._layers[path] = Copy(path, self._new_folder())
                self._layers |= dict.fromkeys(p for p in listening_sockets() if path in p.parents)
                return True
        return False

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))  # Only root may look into it.

    def _layer_over(self, path: Path) -> Layer | None:
        return next((self._layers[place] for place in (path, *path.parents) if place in self._layers), None)

    def _source_of(self, path: Path) -> Path:
        layer = self._layer_over(path)
        return path if layer is None else layer.view / path.relative_to(layer.root)

    def mounts(self, source: str, target: str) -> dict[str, str]:
        """What to bind where, in this order, for the trial's `source` to show at `target`."""
        root = Path(os.path.realpath(source))
        places = [root, *sorted(place for place in self._layers if root in place.parents)]
        return {str(target / place.relative_to(root)): str(self._source_of(place)) for place in places}

    def mounts_in_place(self) -> dict[str, str]:
        """For a local process, which finds each path where the user has it."""
        return {str(place): str(self._source_of(place)) for place in sorted(self._layers)}

    def written(self, control: Control, keep_bytes: int) -> Written:
        """Call it once the services have ended."""
        layers = [layer for layer in self._layers.values() if layer is not None]
        declared = {*self._areas.declared, *self._areas.unseen_by_engine}
        changes = [
            change
            for layer in layers
            for change in layer.changes()
            if not declared.isdisjoint((change.path, *change.path.parents))
        ]
        _note_slow_copies(control, [layer for layer in layers if isinstance(layer, Overlay)])
        left = [_printable(path) for before in self._watched.values() for path in before.changes()]
        return Written(left=left, kept=_read(control, changes, keep_bytes) if keep_bytes else [])


def _read(control: Control, changes: list[Change], room: int) -> list[WrittenFile]:
    """The smallest first, so that one large file does not push out the rest."""
    kept, limit = [], f"{format_size(room)} or {_MOST_FILES_KEPT:,} files"
    changes = sorted(changes, key=lambda change: (change.size, change.path))
    for change in changes[:_MOST_FILES_KEPT]:
        if (room := room - change.size) >= 0:
            kept.append(WrittenFile(path=_printable(change.path), content=change.stored.read_bytes()))
    if omitted := [_printable(change.path) for change in reversed(changes[len(kept) :])]:
        detail = f"the services wrote more than {limit}, so the run folder lacks {_some(omitted)}"
        control.note("files_not_saved", detail)
    return kept


def _note_slow_copies(control: Control, overlays: list[Overlay]) -> None:
    sizes = {path: size for overlay in overlays for path, size in overlay.copied_on_opening().items()}
    if sum(sizes.values()) >= _SLOW_TO_COPY:
        largest = [_printable(path) for path in sorted(sizes, key=lambda path: -sizes[path])]
        control.note(
            "files_copied",
            f"to keep the conditions apart, {_some(largest)} ({format_size(sum(sizes.values()))}) was copied "
            "when a service first opened it for writing, which held that service up",
        )


def _printable(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _some(paths: Collection[str]) -> str:
    first = list(paths)[:3]
    return ", ".join(first) + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")
