"""What is mounted where, in the rig's own view."""

import os
import re
from pathlib import Path

_ESCAPED = re.compile(rb"\\([0-7]{3})")


def mount_table() -> dict[Path, str]:
    """The type of the file system that shows at each mount point."""
    rows = map(bytes.split, Path("/proc/self/mounts").read_bytes().splitlines())
    return {
        Path(os.fsdecode(_ESCAPED.sub(lambda code: bytes([int(code[1], 8)]), row[1]))): row[2].decode()
        for row in rows
    }


def file_system_of(path: Path, table: dict[Path, str]) -> str:
    return next((table[place] for place in (path, *path.parents) if place in table), "")


def listening_sockets() -> list[Path]:
    rows = (line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    named = {Path(os.fsdecode(row[7])) for row in rows if row[7:] and row[7].startswith(b"/")}
    return [Path(os.path.realpath(path)) for path in named if os.path.exists(path)]
