"""The `docker` command, which unlike the SDK has BuildKit and the user's credential helpers."""

import subprocess

from testbed.errors import RigError

_BUILD_DEADLINE = 2 * 3600


class DockerFailed(Exception):
    """Its message is the end of what the command printed."""


def docker_command(*arguments: str, seconds: float = _BUILD_DEADLINE) -> str:
    try:
        done = subprocess.run(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RigError(f"`docker {arguments[0]}` did not run to its end: {error}") from error
    if done.returncode != 0:
        lines = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
        raise DockerFailed("\n  ".join(line for line in lines[-12:] if line.strip()))
    return done.stdout.decode(errors="replace")
