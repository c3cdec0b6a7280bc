"""A container's volumes, bind mounts and small files."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from docker.types import Mount

from testbed.spec.services import Volume
from testbed.wire.job import Job

_COPYING_DEADLINE = 280


def volumes_of(api: Any, job: Job, name: str) -> list[Volume]:
    """The service's own and those that its image declares. One with no name is named after the service."""
    volumes = job.condition.services[name].volumes
    if name in job.images:
        declared = (api.inspect_image(job.images[name].id)["Config"] or {}).get("Volumes") or {}
        taken = {volume.target.rstrip("/") for volume in volumes}
        volumes = volumes + [
            Volume(target=p) for p in declared if p[:1] == "/" and p.rstrip("/") not in taken
        ]
    owner = job.condition.copies.get(name, name)
    return [v.model_copy(update={"source": v.source or f"{owner}.{n}"}) for n, v in enumerate(volumes)]


def mounts_for(
    api: Any, job: Job, name: str, make_volume: Callable[[str], str], scratch: Path
) -> list[Mount]:
    """What is not on the engine's host already is put in `scratch`, which that host shares."""

    def new_path() -> Path:
        return Path(tempfile.mkdtemp(dir=scratch), "copy")  # Only root may look into its folder.

    mounts = []
    for volume in volumes_of(api, job, name):
        source = str(volume.source)
        if volume.type != "bind":
            source = make_volume(source)
        elif job.is_remote:
            original, source = source, str(new_path())
            subprocess.run(["cp", "-aH", original, source], check=True, timeout=_COPYING_DEADLINE)
        mounts.append(Mount(volume.target, source, volume.type, volume.read_only))
    for target, text in job.condition.services[name].files.items():
        path = new_path()
        path.write_text(text, encoding="utf-8")
        path.chmod(0o444)
        mounts.append(Mount(target, str(path), "bind", True))
    return mounts
