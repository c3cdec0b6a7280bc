"""The files and variables of the user's that a rig in a container needs."""

import os
import shutil
from pathlib import Path

from testbed.controller.placement import Mode, engine
from testbed.errors import InputError
from testbed.plan import Plan
from testbed.rig.owner import SCRATCH_ROOT
from testbed.rig.runtime.enter import OWNER
from testbed.wire.transfer import Opening, UsersFiles
from testbed.workload.prepare import input_files
from testbed.workload.workload import Workload

# Files land in the rig's container at the paths that they have here, and these are not its own.
_OF_THE_ENGINES_HOST = (SCRATCH_ROOT, "/proc", "/sys", "/run/systemd", "/run/docker.sock")


def files_needed(plan: Plan, workloads: dict[str, list[Workload]], mode: Mode) -> list[str]:
    """`workloads` are by condition. It refuses what cannot go to an engine elsewhere."""
    if mode is Mode.PROCESS:
        return []
    services = {name: s for condition in plan.conditions.values() for name, s in condition.services.items()}
    paths = [path for name, each in plan.conditions.items() for path in input_files(each, workloads[name])]
    if mode is Mode.BORROWED:
        return [plan.folder, *paths, *filter(None, [shutil.which("toxiproxy-server")])]
    for name, service in services.items():
        if service.command and not service.is_container:
            raise InputError(
                f"services.{name}: a local process cannot run on an engine elsewhere; give it an image"
            )
    paths += [str(v.source) for service in services.values() for v in service.volumes if v.type == "bind"]
    for path in paths:
        for shared in _OF_THE_ENGINES_HOST:
            if Path(path).is_relative_to(shared) or Path(shared).is_relative_to(path):
                raise InputError(
                    f"{path}: it cannot be copied to an engine elsewhere, whose own {shared} would be "
                    "written to; keep the scenario's files and mounts outside that"
                )
    return list(dict.fromkeys(paths))


def opening_for(mode: Mode) -> Opening:
    """Local processes inherit the user's variables, see the user's files, and run as the user."""
    if mode is not Mode.BORROWED:
        return Opening()
    own = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
    return Opening(
        environment=own | {OWNER: " ".join(map(str, (os.getuid(), os.getgid(), *os.getgroups())))},
        users_files=UsersFiles(
            pid=os.getpid(),
            mount_namespace=os.stat("/proc/self/ns/mnt").st_ino,
            engine_socket=os.path.abspath(str(engine().socket)),
        ),
    )
