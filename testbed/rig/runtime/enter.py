"""Becomes a local service: joins its network, mounts its files and enters its cgroups, then executes it."""

import json
import os
import signal
import sys
from contextlib import suppress
from typing import TypedDict

from testbed.syscalls import (
    CLONE_NEWNET,
    CLONE_NEWNS,
    MS_BIND,
    MS_REC,
    MS_SLAVE,
    mount,
    setns,
    unmount,
    unshare,
)

OWNER = "TESTBED_OWNER"  # The user's id, and then the groups'.
FAILED_TO_ENTER = "testbed could not place the process: "


class Entry(TypedDict):
    namespace: int
    mounts: dict[str, str]  # Each source by its target, the outermost first.
    cgroups: list[str]
    folder: str
    command: list[str]
    environment: dict[str, str]


def _bind(mounts: dict[str, str]) -> None:
    sources = {}  # All are opened first, since one mount may cover the source of another.
    for target, source in mounts.items():
        with suppress(FileNotFoundError):
            sources[target] = os.open(source, os.O_PATH)
    for target, descriptor in sources.items():
        with suppress(FileNotFoundError):  # This host lacks it, or it was a socket that has since gone.
            mount(f"/proc/self/fd/{descriptor}", target, flags=MS_BIND | MS_REC)


def enter(namespace: int, mounts: dict[str, str], cgroups: list[str]) -> None:
    setns(namespace, CLONE_NEWNET)
    os.close(namespace)
    unshare(CLONE_NEWNS)
    mount("", "/", flags=MS_REC | MS_SLAVE)
    with open("/proc/self/mounts", errors="surrogateescape") as table:
        disks = [line.split()[1] for line in table if "/volumes/testbed_" in line]
    for disk in disks:  # A copy of a site's disk in this namespace would keep it mounted through a power cut.
        with suppress(OSError):
            unmount(disk)
    _bind(mounts)
    for folder in cgroups:
        with open(f"{folder}/cgroup.procs", "w") as file:
            file.write("0")
    os.setpriority(os.PRIO_PROCESS, 0, 0)
    if owner := os.environ.get(OWNER):  # The rig is root in a container, but the process is the user's.
        user, group, *others = map(int, owner.split())
        os.setgroups(others)
        os.setgid(group)
        os.setuid(user)
    for ignored in (signal.SIGPIPE, signal.SIGINT, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)


if __name__ == "__main__":
    # On stdin, since the environment may hold secrets and would change how this interpreter starts.
    order: Entry = json.load(sys.stdin)
    try:
        enter(order["namespace"], order["mounts"], order["cgroups"])
    except OSError as error:
        sys.exit(f"{FAILED_TO_ENTER}{error}")
    try:
        os.chdir(order["folder"])
        os.execvpe(order["command"][0], order["command"], order["environment"])
    except OSError as error:
        print(f"{error.filename or order['command'][0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
