"""What a trial wrote: files that are saved with the run, and those that it left among the user's."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from testbed.wire.orders import WrittenFile
from testbed.wire.paths import on_the_rig

KEPT_BYTES = 50_000_000  # For each condition.
_NOT_ON_WINDOWS = re.compile(r'[<>:"\\|?*\x00-\x1f]')


def save_files(
    files: list[WrittenFile], scenario_folder: str, to: Path, hide: Callable[[bytes], bytes]
) -> None:
    """Those of the scenario's folder go in `files`, and the rest in `files-elsewhere`."""
    home = PurePosixPath(on_the_rig(os.path.realpath(scenario_folder)))
    for file in files:
        path = PurePosixPath(_NOT_ON_WINDOWS.sub("_", file.path) if os.name == "nt" else file.path)
        if path.is_relative_to(home):
            saved = to / "files" / path.relative_to(home)
        else:
            saved = to / "files-elsewhere" / path.relative_to(path.anchor)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(hide(file.content))


def own_output() -> list[str]:
    """Files that this process's output goes to, which no service wrote."""
    paths = []
    for descriptor in (1, 2):
        with suppress(OSError):
            paths.append(os.readlink(f"/proc/self/fd/{descriptor}"))
    return paths
