"""Podman puts the process that watches a container, conmon, in the container's parent cgroup.

There it would be paced, frozen, charged to the device and killed with the service, whose exit nobody would
then record. So would the `podman` that it runs to clean up.
"""

from contextlib import suppress
from pathlib import Path

import psutil

from testbed.rig.hardware.cgroups import ROOT, Cgroup, members


def move_monitors_out(group: Cgroup, holder_pid: int) -> None:
    """They join the holder's own monitor, which outlasts them."""
    # conmon's cgroup is `conmon`, or under systemd `libpod-conmon-ID.scope`.
    folders = group.folder("freezer").glob("*conmon*")
    for pid in {pid for folder in folders for pid in members(folder, "cgroup.procs")}:
        for line in Path(f"/proc/{psutil.Process(holder_pid).ppid()}/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            there = ROOT / controllers.removeprefix("name=") / path.lstrip("/") / "cgroup.procs"
            if there.exists():
                with suppress(ProcessLookupError):
                    there.write_text(str(pid))
