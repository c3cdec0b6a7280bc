"""A container's volumes, bind mounts and small files."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from docker.types import Mount

from testbed.rig.files.isolation import Files
from testbed.rig.storage.volumes import volumes_of
from testbed.wire.trials import System


def mounts_for(
    api: Any, system: System, name: str, make_volume: Callable[[str], str], files: Files, scratch: Path
) -> list[Mount]:
    """What is not on the engine's host already is put in `scratch`, which that host shares."""
    mounts: dict[str, Mount] = {}
    # The shallowest first, so that one of the user's replaces what lies within another.
    for volume in sorted(volumes_of(api, system, name), key=lambda volume: len(Path(volume.target).parts)):
        if volume.type == "bind":
            sources = files.mounts(str(volume.source), volume.target)
        else:
            sources = {str(Path(volume.target)): make_volume(str(volume.source))}
        mounts = {at: mount for at, mount in mounts.items() if not Path(at).is_relative_to(volume.target)}
        mounts |= {at: Mount(at, source, volume.type, volume.read_only) for at, source in sources.items()}
    for target, text in system.services[name].files.items():
        path = Path(tempfile.mkdtemp(dir=scratch), "file")  # Only root may look into its folder.
        path.write_text(text, encoding="utf-8")
        path.chmod(0o444)
        mounts[target] = Mount(target, str(path), "bind", True)
    return list(mounts.values())
