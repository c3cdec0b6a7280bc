"""The image of the rig's container."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Any

import testbed
from testbed.controller.docker_command import DockerFailed, docker_command
from testbed.errors import RigError
from testbed.extras import OF_DRIVERS
from testbed.rig.engine import arch_name
from testbed.rig.tiny_programs import HOLDER_IMAGE, ensure_holder_image

_DOCKERFILE = r"""
FROM python:3.11-slim-bookworm
COPY requirements.txt /
RUN python3 -m pip install --no-cache-dir --target /rig -r /requirements.txt
# systemd and qemu are the host's, which its first process leads to.
RUN printf '#!/bin/sh\nexec chroot /proc/1/root systemctl "$@"\n' > /usr/local/bin/systemctl \
 && chmod +x /usr/local/bin/systemctl \
 && for name in aarch64 arm; do ln -s /proc/1/root/usr/bin/qemu-$name-static /usr/local/bin/; done
COPY testbed /rig/testbed
RUN python3 -m compileall -q /rig/testbed
ENV PYTHONPATH=/rig
"""
_PACKAGE = Path(testbed.__file__).parent


def _requirements() -> str:
    """The versions that are installed here, so that both halves agree. So do the drivers that they have."""
    lines = []
    for requirement in requires("lowres-testbed") or []:
        extra = re.search(r"""extra == ['"](.*?)['"]""", requirement)
        if extra is None or extra[1] in OF_DRIVERS:
            name = re.split(r"[^\w.-]", requirement)[0]
            try:
                lines.append(f"{name}=={version(name)}")
            except PackageNotFoundError:
                lines += [] if extra else [requirement]
    return "\n".join(dict.fromkeys(lines))


def rig_image(api: Any, engine: dict[str, Any], *, empty: bool) -> str:
    if empty:
        ensure_holder_image(api, arch_name(engine["Architecture"]))
        return HOLDER_IMAGE
    if chosen := os.environ.get("TESTBED_RIG_IMAGE"):
        return chosen
    recipe = hashlib.sha256((_DOCKERFILE + _requirements()).encode())
    for source in sorted(_PACKAGE.rglob("*.py")):
        recipe.update(source.read_bytes())
    name = f"testbed-rig:{recipe.hexdigest()[:12]}"
    if not api.images(name):
        print(f"Building {name} on {engine['Name']}, once for this version", file=sys.stderr)
        _build(name)
    return name


def _build(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Dockerfile").write_text(_DOCKERFILE)
        Path(folder, "requirements.txt").write_text(_requirements())
        shutil.copytree(_PACKAGE, Path(folder, "testbed"), ignore=shutil.ignore_patterns("__pycache__"))
        try:
            docker_command("build", "--force-rm", f"--tag={name}", folder)
        except DockerFailed as error:
            raise RigError(
                "the engine is on another machine, and could not build the rig's image; "
                f"give it access to a registry, or set TESTBED_RIG_IMAGE:\n  {error}"
            ) from error
