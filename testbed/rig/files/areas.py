"""Where among the user's files a system's services may keep state."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from testbed.rig.files.mount_table import file_system_of, mount_table
from testbed.spec.services import Service
from testbed.wire.trials import System

# What a command names in these is a program or a setting.
_INSTALLED = {"usr", "bin", "sbin", "lib", "lib64", "etc", "boot", "proc", "sys", "dev", "run", "nix", "snap"}
_HOLDS_NO_FILES = ("proc", "sysfs", "devtmpfs", "devpts", "cgroup", "mqueue", "nsfs", "autofs", "binfmt_misc")
_PATH = re.compile(r"(?:~|\.\.)?/[^\s:;,'\"=?]+")
_MOST_LOOKED_AT = 5000


@dataclass(frozen=True)
class Areas:
    """Real paths, the shallowest first."""

    declared: list[Path] = field(default_factory=list)  # The scenario names them. They need not exist yet.
    customary: list[Path] = field(default_factory=list)  # Where any program may keep a cache.
    unseen_by_engine: list[Path] = field(default_factory=list)  # Bound by containers of an engine elsewhere.


def find_areas(system: System) -> Areas:
    services = system.services.values()
    binds = [volume for service in services for volume in service.volumes if volume.type == "bind"]
    if system.is_remote:
        return Areas(unseen_by_engine=_in_order([Path(str(bind.source)) for bind in binds]))
    declared = [Path(str(bind.source)) for bind in binds if not bind.read_only]
    customary: list[Path] = []
    for service in services:
        if service.command and not service.is_container:
            folder = Path(system.folder, service.working_dir or "")
            declared += [Path(system.folder), folder, *_named(service, folder), *_linked_from(folder)]
            environment = os.environ | service.environment
            customary += map(
                Path, ("/tmp", "/dev/shm", *filter(None, map(environment.get, ("HOME", "TMPDIR"))))
            )
    declared, table = _in_order(declared), mount_table()
    declared += [point for point in table if any(above in declared for above in point.parents)]
    return Areas(
        [path for path in _in_order(declared) if _can_hold_state(path, table)],
        [path for path in _in_order(customary) if os.path.isdir(path) and _can_hold_state(path, table)],
    )


def _in_order(paths: list[Path]) -> list[Path]:
    return sorted({Path(os.path.realpath(path)) for path in paths}, key=lambda path: (len(path.parts), path))


def _named(service: Service, folder: Path) -> Iterator[Path]:
    for text in (*(service.command or []), *service.environment.values()):
        for word in dict.fromkeys([text.rpartition("=")[2], *_PATH.findall(text)]):
            if "/" in word and "\0" not in word:
                yield from _if_data(folder / os.path.expanduser(word))


def _linked_from(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        for path in islice(chain(folder.glob("*"), folder.glob("*/*")), _MOST_LOOKED_AT):
            if path.is_symlink():
                yield from _if_data(path)


def _if_data(named: Path) -> Iterator[Path]:
    path = Path(os.path.realpath(named))
    is_program = os.path.isfile(path) and os.access(path, os.X_OK)
    has_a_place = os.path.isdir(path) or (len(path.parts) > 2 and os.path.isdir(path.parent))
    if has_a_place and not is_program and path.parts[1:] and path.parts[1] not in _INSTALLED:
        yield path


def _can_hold_state(path: Path, table: dict[Path, str]) -> bool:
    """Not so a device, a socket, the kernel's own files, or a disk that is read-only."""
    if file_system_of(path, table).startswith(_HOLDS_NO_FILES):
        return False
    if os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path)):
        return False
    with suppress(OSError):
        return not os.statvfs(path if path.exists() else path.parent).f_flag & os.ST_RDONLY
    return True
