"""The files and variables of the user's that a rig in a container needs."""

import os
import shutil
from pathlib import Path

from testbed.controller.placement import Mode
from testbed.errors import InputError
from testbed.rig.leftovers import scratch_root
from testbed.rig.runtime.enter import OWNER
from testbed.wire.job import Job
from testbed.workload.prepare import input_files


def files_needed(job: Job, mode: Mode) -> list[str]:
    if mode is Mode.PROCESS:
        return []
    services = job.condition.services
    paths = input_files(job.condition, job.workloads)
    if mode is Mode.BORROWED:
        return [job.folder, *paths, *filter(None, [shutil.which("toxiproxy-server")])]
    for name, service in services.items():
        if service.command and not service.is_container:
            raise InputError(
                f"services.{name}: a local process cannot run on an engine elsewhere; give it an image"
            )
    paths += [str(v.source) for service in services.values() for v in service.volumes if v.type == "bind"]
    for path in paths:
        if Path(path).is_relative_to(scratch_root()):  # The rig's container shares it with the engine's host.
            raise InputError(
                f"{path}: for an engine elsewhere, keep the scenario's files outside {scratch_root()}"
            )
    return list(dict.fromkeys(paths))


def environment_for(mode: Mode) -> dict[str, str]:
    """Local processes inherit it, and run as the user."""
    if mode is not Mode.BORROWED:
        return {}
    own = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
    return own | {OWNER: " ".join(map(str, (os.getuid(), os.getgid(), *os.getgroups())))}
