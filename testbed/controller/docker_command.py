"""The engine's own command, which unlike the SDK has BuildKit and the user's credential helpers."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from testbed.errors import RigError
from testbed.rig.engine import connect
from testbed.rig.engine_kinds import is_podman

_BUILD_DEADLINE = 2 * 3600
# The older builder refuses most of these, but takes a heredoc for an empty command and goes on.
_ONLY_IN_BUILDKIT = re.compile(
    r"""^\s*(RUN\s+--|(RUN|COPY|ADD)\s(.*\s)?<<-?["']?[a-z_]|(COPY|ADD)\s+(--\S+\s+)*--(?!from|chown)"""
    r"|FROM\s+--platform=\$\{?BUILD)",
    re.IGNORECASE | re.MULTILINE,
)


class DockerFailed(Exception):
    """Its message is the end of what the command printed."""


def docker_program(api: Any) -> list[str]:
    """`podman` for a Podman on this host, whose users seldom have `docker`, and otherwise `docker`."""
    socket = getattr(api.adapters.get("http+docker://"), "socket_path", None)
    if socket and shutil.which("podman") and is_podman(api):
        return ["podman", f"--url=unix://{socket}"]
    return ["docker"]


def docker_command(*arguments: str, seconds: float = _BUILD_DEADLINE, **variables: str) -> str:
    program = docker_program(connect())
    try:
        done = subprocess.run(
            [*program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | variables,
            timeout=seconds,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RigError(f"`{program[0]} {arguments[0]}` did not run to its end: {error}") from error
    if done.returncode != 0:
        lines = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
        raise DockerFailed("\n  ".join(line for line in lines[-12:] if line.strip()))
    return done.stdout.decode(errors="replace")


def needs_buildkit(dockerfile: Path) -> bool:
    with suppress(OSError):  # The build says so.
        return bool(_ONLY_IN_BUILDKIT.search(dockerfile.read_text(errors="replace").replace("\\\n", " ")))
    return False


def docker_build(tag: str, context: Path, *options: str, dockerfile: str | None = None) -> None:
    variables = {
        "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",  # They hold the time, so each build would have a new id.
        "BUILDX_BUILDER": "",  # Only the engine's own builder leaves the image in the engine.
        "BUILDAH_FORMAT": "docker",  # Podman's usual format has no HEALTHCHECK.
    }
    if is_podman(connect()):
        variables["DOCKER_BUILDKIT"] = "0"  # Its own builder reads such files, and buildx would pass it by.
    elif needs_buildkit(context / (dockerfile or "Dockerfile")):
        variables["DOCKER_BUILDKIT"] = "1"  # Without buildx, `docker` then fails and says where to get it.
    file = [f"--file={context / dockerfile}"] if dockerfile else []
    command = ("build", "--force-rm", f"--tag={tag}", *file, *options, str(context))
    docker_command(*command, seconds=_BUILD_DEADLINE, **variables)
