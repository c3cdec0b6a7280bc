"""Removes what rigs made. A rig's own teardown and `testbed clean` are both this."""

import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker

from testbed.errors import RigError
from testbed.rig.engine import connect
from testbed.rig.files.mount_table import mount_table
from testbed.rig.hardware.cgroups import hierarchies, kill_members, lift_quotas, remove_tree
from testbed.rig.hardware.qemu import BINFMT
from testbed.rig.hardware.systemd import systemctl
from testbed.rig.owner import LABEL, LAUNCHER_LABEL, SCRATCH_ROOT, is_dead
from testbed.rig.tiny_programs import HOLD
from testbed.syscalls import unmount

_SYSTEMD_SETTINGS = Path("/run/systemd/system.control")
_LONGEST_LAUNCH = 120

Chooser = Callable[[str], bool]


def scratch_root() -> Path:
    return Path(SCRATCH_ROOT)


def _inside(folders: Iterable[Path], chosen: Chooser) -> list[Path]:
    return [path for folder in folders for path in folder.glob("testbed_*") if chosen(path.name)]


def remove_leftovers(api: Any | None, chosen: Chooser) -> list[str]:
    """Removes all whose name or label `chosen` accepts, and names each thing."""
    for group in _inside(hierarchies(), chosen):
        lift_quotas(group)
        kill_members(group)
    try:
        removed = _remove_from_engine(api, chosen, chosen is is_dead) if api is not None else []
    finally:
        from_host = _remove_from_host(chosen)
    return removed + from_host


def remove_what_the_dead_left() -> list[str]:
    try:
        api = connect()
    except RigError:
        api = None  # With no engine there are still cgroups and folders to remove.
    return remove_leftovers(api, is_dead)


def _remove_from_engine(api: Any, chosen: Chooser, stale: bool) -> list[str]:
    def remove(container: dict[str, Any]) -> str:
        try:
            api.remove_container(container["Id"], v=True, force=True)
        except docker.errors.APIError as error:
            if error.status_code not in (404, 409):  # Another clean-up has it, or had it.
                raise
            with suppress(docker.errors.NotFound):
                api.wait(container["Id"], timeout=30, condition="removed")
        return f"container {container['Names'][0].lstrip('/')}"

    labelled = {"label": LABEL}
    containers = [c for c in api.containers(all=True, filters=labelled) if chosen(c["Labels"][LABEL])]
    # The engine removes a rig's own container when it ends, but not one that was never started.
    unstarted = (
        api.containers(all=True, filters={"label": LAUNCHER_LABEL, "status": "created"}) if stale else []
    )
    containers += [
        c for c in unstarted if LABEL not in c["Labels"] and time.time() - c["Created"] > _LONGEST_LAUNCH
    ]
    with ThreadPoolExecutor(8) as pool:
        # Podman removes no holder while a service is in its network.
        removed = list(pool.map(remove, [c for c in containers if c["Command"] != HOLD]))
        removed += pool.map(remove, [c for c in containers if c["Command"] == HOLD])
    for volume in api.volumes(filters=labelled)["Volumes"] or []:
        if chosen(volume["Labels"][LABEL]):
            with suppress(docker.errors.NotFound):
                api.remove_volume(volume["Name"])
            removed.append(f"volume {volume['Name']}")
    return removed


def _remove_from_host(chosen: Chooser) -> list[str]:
    groups = _inside(hierarchies(), chosen)
    slices = {path.name.removesuffix(".d") for path in _inside([_SYSTEMD_SETTINGS], chosen)}
    if slices:
        systemctl("stop", *slices)
        for settings in _inside([_SYSTEMD_SETTINGS], chosen):
            shutil.rmtree(settings, ignore_errors=True)
    for group in groups:
        remove_tree(group)
    removed = [f"cgroup {name}" for name in dict.fromkeys(group.name for group in groups)]
    for entry in _inside([BINFMT], chosen):
        with suppress(FileNotFoundError):
            entry.write_text("-1")
        removed.append(f"binfmt entry {entry.name}")
    for folder in _inside([scratch_root()], chosen):
        removed += _remove_folder(folder)
    return removed


def _remove_folder(folder: Path) -> list[str]:
    """Only overlays are mounted there, and nothing that is removed through one is the user's."""
    mounts = [point for point in mount_table() if folder.resolve() in point.parents]
    for point in mounts:
        with suppress(OSError):  # Another clean-up had it.
            unmount(str(point))
    shutil.rmtree(folder, ignore_errors=True)
    return [*(f"mount {point}" for point in mounts), f"folder {folder}"]
