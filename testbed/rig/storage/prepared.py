"""Copies a volume that `prepare` filled, so that each condition starts from a fresh one."""

import subprocess
from typing import Any

from docker.types import Mount

from testbed.errors import RigError
from testbed.rig.hardware.page_cache import evict
from testbed.rig.tiny_programs import create_holder

_COPYING_DEADLINE = 3600


def copy_volume(api: Any, tag: str, source: str, target: str) -> None:
    mounts = [Mount("/from", source, read_only=True), Mount("/to", target)]
    holder = create_holder(api, tag, {"mounts": mounts})
    api.start(holder)
    root = f"/proc/{api.inspect_container(holder)['State']['Pid']}/root"
    command = ["cp", "--archive", "--reflink=auto", f"{root}/from/.", f"{root}/to"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_COPYING_DEADLINE, check=False)
    if done.returncode != 0:
        raise RigError(f"a prepared volume could not be copied: {done.stderr.strip()[-300:]}")
    evict([f"{root}/to"])  # Or a model would be charged to the rig's memory, and not to the site's.
    api.remove_container(holder, force=True)
