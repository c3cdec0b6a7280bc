"""Speaks to the host's systemd, which owns the cgroups where Docker uses its driver."""

import os
import subprocess

from testbed.errors import RigError


def systemctl(*arguments: str) -> None:
    # In the rig's container it would take itself to be in a chroot, do nothing, and report success.
    environment = os.environ | {"SYSTEMD_IGNORE_CHROOT": "1"}
    try:
        done = subprocess.run(
            ["systemctl", *arguments],
            env=environment,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RigError(f"Docker uses systemd's cgroups, but systemctl failed: {error}") from error
    if done.returncode != 0:
        raise RigError(f"systemctl {' '.join(arguments)}: {done.stderr.strip()}")
