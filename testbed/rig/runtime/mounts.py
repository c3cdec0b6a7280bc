"""A container's volumes, bind mounts and views."""

import tarfile
import tempfile
from collections.abc import Callable
from typing import Any

from docker.types import Mount

from testbed.rig.job import Job
from testbed.scenario.services import Volume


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


class Mounts:
    """An engine on another machine lacks the user's files, so there a bind mount becomes a copy."""

    def __init__(self, api: Any, job: Job, name: str, make_volume: Callable[[str], str]) -> None:
        self._api = api
        volumes = volumes_of(api, job, name)
        self._copied = [volume for volume in volumes if volume.type == "bind" and job.is_remote]
        self.mounts = [
            Mount(v.target, v.source if v.type == "bind" else make_volume(str(v.source)), v.type, v.read_only)
            for v in volumes
            if v not in self._copied
        ]

    def copy_into(self, container: str) -> None:
        for volume in self._copied:
            with tempfile.TemporaryFile() as file:
                with tarfile.open(fileobj=file, mode="w") as archive:
                    archive.add(str(volume.source), volume.target)
                file.seek(0)
                self._api.put_archive(container, "/", file)
