"""The tag on all that a rig makes. It names the run and the rig's process, so anyone can tell if it lives."""

import re
import secrets
from collections.abc import Callable
from pathlib import Path

LABEL = "testbed.rig"
LAUNCHER_LABEL = "testbed.launcher"  # On the rig's own container, whose pid is not known when it is made.
# The same for every user and launcher, so that each can clean up after another; and seldom in memory.
SCRATCH_ROOT = "/var/tmp"
TAG = re.compile(r"testbed_([0-9a-f]{8})_(\d+)")


def new_run_id() -> str:
    return secrets.token_hex(4)


def tag_of(run_id: str, pid: int) -> str:
    return f"testbed_{run_id}_{pid}"


def made_by(tag: str) -> Callable[[str], bool]:
    """Tests a name or a label. A trial's tag begins with its rig's."""
    return lambda name: name == tag or name.startswith(f"{tag}_")


def is_dead(name: str) -> bool:
    """A rig has its run's id among its arguments, which tells it from a later process with its pid."""
    if (match := TAG.match(name)) is None:
        return False
    try:
        return match[1].encode() not in Path(f"/proc/{match[2]}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return True
