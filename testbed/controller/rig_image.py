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
from testbed.controller.docker_command import DockerFailed, docker_build
from testbed.errors import RigError
from testbed.extras import OF_DRIVERS
from testbed.rig.engine import arch_name
from testbed.rig.tiny_programs import HOLDER_IMAGE, ensure_holder_image

_DOCKERFILE = r"""
FROM python:3.11-slim-bookworm
# 32-bit ARM lacks most wheels. Its numpy is Debian's, since compiling that would take a board hours.
RUN python3 -c 'import sys; sys.exit(sys.maxsize < 2**32)' || { \
    apt-get update && apt-get install -y --no-install-recommends \
        g++ make libffi-dev libzmq3-dev libsndfile1 libopenblas0-pthread python3-numpy \
    && ln -s /usr/lib/python3/dist-packages/numpy* /usr/local/lib/python3.11/site-packages/; }
# The ARM check takes a qemu for arm64 itself, which the VM of an Apple laptop lacks. A run can do without.
RUN test "$(uname -m)" != aarch64 || { cd /tmp && apt-get update && apt-get download qemu-user-static \
    && dpkg --fsys-tarfile qemu*.deb | tar -x -C / ./usr/bin/qemu-aarch64-static; rm -f qemu*.deb; }
COPY requirements.txt /
RUN PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir --prefer-binary -r /requirements.txt
# systemd and qemu are the host's, which its first process leads to.
RUN printf '#!/bin/sh\nexec chroot /proc/1/root systemctl "$@"\n' > /usr/local/bin/systemctl \
 && chmod +x /usr/local/bin/systemctl \
 && for name in aarch64 arm; do ln -s /proc/1/root/usr/bin/qemu-$name-static /usr/local/bin/; done
COPY testbed /rig/testbed
RUN python3 -m compileall -q /rig/testbed
ENV PYTHONPATH=/rig
"""
_PACKAGE = Path(testbed.__file__).parent
# No rig imports these, which a contract in pyproject.toml holds.
_ONLY_FOR_THE_USERS_SIDE = ("filelock", "jinja2", "python-dotenv", "rich", "scipy", "typer")
_OF_ANY_AGE = ("numpy",)  # The rig only multiplies with it.


def _requirements() -> str:
    """With the drivers that are installed here.

    What is installed is a ceiling, not a pin: both halves agree wherever the image's Python can have the
    same version, and it takes the nearest where it cannot.
    """
    lines = []
    for requirement in requires("lowres-testbed") or []:
        wanted, _, marker = requirement.partition(";")
        name, extra = re.split(r"[^\w.-]", wanted)[0], re.search(r"""extra == ['"](.*?)['"]""", marker)
        if name in _ONLY_FOR_THE_USERS_SIDE or (extra and extra[1] not in OF_DRIVERS):
            continue
        bounds = [] if name in _OF_ANY_AGE else [wanted.removeprefix(name).strip()]
        try:
            bounds.append(f"<={version(name).partition('+')[0]}")
        except PackageNotFoundError:
            if extra:
                continue
        lines.append(name + ",".join(filter(None, bounds)))
    return "\n".join(dict.fromkeys(lines))


def _sources() -> list[Path]:
    files = (path for path in _PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return sorted(files, key=Path.as_posix)


def rig_image(api: Any, engine: dict[str, Any], *, empty: bool) -> str:
    if empty:
        ensure_holder_image(api, arch_name(engine["Architecture"]))
        return HOLDER_IMAGE
    if chosen := os.environ.get("TESTBED_RIG_IMAGE"):
        return chosen
    recipe = hashlib.sha256((_DOCKERFILE + _requirements()).encode())
    for source in _sources():
        recipe.update(source.read_bytes())
    name = f"testbed-rig:{recipe.hexdigest()[:12]}"
    if not api.images(name):
        print(f"Building {name} on {engine['Name']}, once for this version", file=sys.stderr)
        _build(name)
    return name


def _build(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Dockerfile").write_bytes(_DOCKERFILE.encode())  # With no CRLF on Windows.
        Path(folder, "requirements.txt").write_bytes(_requirements().encode())
        shutil.copytree(_PACKAGE, Path(folder, "testbed"), ignore=shutil.ignore_patterns("__pycache__"))
        try:
            docker_build(name, Path(folder))
        except DockerFailed as error:
            raise RigError(
                "the engine is on another machine, and could not build the rig's image; "
                f"give it a registry and a package index, or set TESTBED_RIG_IMAGE:\n  {error}"
            ) from error
