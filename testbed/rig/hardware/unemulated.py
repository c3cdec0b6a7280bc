"""Catches an emulated service that runs a program on the host's own processor, where any build would pass."""

import os
from contextlib import suppress

from testbed.rig import elf
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup

_LOOKING = 0.02
_THE_ENGINES_OWN = ("docker-init", "podman-init", "conmon", "runc", "crun")


def watch_programs(control: Control, service: str, group: Cgroup, arch: str) -> None:
    """Until the trial stops."""
    told: set[str] = set()
    while True:
        for path, its_arch in filter(None, map(_own_program, group.processes())):
            if path not in told:
                told.add(path)
                if its_arch == arch:
                    kind, detail = (
                        "not_emulated",
                        f"{service} ran {path} on this host's cores, not under qemu",
                    )
                else:
                    kind, detail = "not_arm", f"{service} ran {path}, which is a program for {its_arch}"
                control.emit(
                    {"type": "doubt", "t": control.now(), "kind": kind, "detail": detail, "service": service}
                )
        control.sleep(_LOOKING)


def _own_program(pid: int) -> tuple[str, str | None] | None:
    """An emulated process's program is qemu, which is not among its container's files."""
    with suppress(OSError), open(f"/proc/{pid}/exe", "rb") as program:
        path = os.readlink(f"/proc/self/fd/{program.fileno()}")
        is_inside = os.path.samestat(os.fstat(program.fileno()), os.stat(f"/proc/{pid}/root{path}"))
        if is_inside and os.path.basename(path) not in _THE_ENGINES_OWN:
            return path, elf.arch_of(program.read(elf.HEADER_SIZE))
    return None
