"""Where the rig runs: as a plain process, or in a container on the engine's host."""

import os
import platform
import secrets
import shutil
import site
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from testbed.controller.docker_command import docker_program
from testbed.controller.rig_image import rig_image
from testbed.errors import RigError
from testbed.rig.engine import USE_ROOTFUL_PODMAN, NoEngine, connect, engine_address
from testbed.rig.engine_kinds import is_podman
from testbed.rig.owner import LAUNCHER_LABEL, SCRATCH_ROOT

_CAPABILITIES = ("NET_ADMIN", "NET_RAW", "SYS_ADMIN", "SYS_PTRACE", "SYS_NICE")
_SOCKET = "/run/docker.sock"
_USE_ROOTFUL_DOCKER = "run `sudo systemctl start docker` and `docker context use default`"
# The kernel's own, and those that hold the engine's mounts, which a copy would keep busy.
_NOT_LENT = {"proc", "sys", "dev", "run", "var", "boot", "lost+found"}
_LENT_READ_ONLY = ("usr", "etc", "bin", "sbin", "lib")
_FINDS_PYTHON = ("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")


class Mode(Enum):
    PROCESS = auto()
    BORROWED = auto()  # An empty container, with this host's own files and Python mounted in it.
    IMAGE = auto()  # The engine is on another machine, or in a VM, and sees none of our files.


@dataclass(frozen=True)
class Engine:
    api: Any
    info: dict[str, Any]

    @property
    def socket(self) -> str | None:
        """Its path, if the engine shares this host's kernel and files."""
        path = getattr(self.api.adapters.get("http+docker://"), "socket_path", None)
        is_here = (
            self.info["Name"] == platform.node() and "Docker Desktop" not in self.info["OperatingSystem"]
        )
        return path if is_here and sys.platform == "linux" else None


@cache
def _engine(*settings: str | None) -> Engine:
    api = connect()
    info = api.info()
    if info["OSType"] != "linux":
        raise RigError("an engine for Windows containers cannot shape links; switch it to Linux containers")
    if "name=rootless" in (info.get("SecurityOptions") or []):
        remedy = USE_ROOTFUL_PODMAN if is_podman(api) else _USE_ROOTFUL_DOCKER
        raise RigError(f"a rootless engine cannot shape links or set limits: unset DOCKER_HOST, {remedy}")
    return Engine(api, info)


def engine() -> Engine:
    return _engine(os.environ.get("DOCKER_HOST"), os.environ.get("DOCKER_CONTEXT"))


def engine_is_elsewhere() -> bool:
    """An engine that was named and does not answer is an error, or this host would be taken for it."""
    try:
        api = connect()
    except NoEngine:
        if sys.platform == "win32":  # Nothing runs on such a host itself.
            raise
        return False
    return Engine(api, api.info()).socket is None


def choose_mode(*, uses_engine: bool | None = None) -> Mode:
    """`uses_engine` is whether the job has containers. None: wherever an engine answers, it is meant."""
    is_root = sys.platform == "linux" and os.geteuid() == 0
    if is_root and uses_engine is False:
        return Mode.PROCESS
    try:
        is_local = engine().socket is not None
    except RigError as error:
        if uses_engine or engine_address().named_by:
            raise
        if is_root:
            return Mode.PROCESS
        raise RigError(
            f"shaping links and setting limits takes root or a Docker engine, and {error}"
        ) from error
    return Mode.IMAGE if not is_local else Mode.PROCESS if is_root else Mode.BORROWED


def python_command(mode: Mode, run_id: str, paths: Iterable[str] = ()) -> list[str]:
    """Starts Python where the rig runs. `paths` are files and folders that it must be able to read."""
    if mode is Mode.PROCESS:
        return [sys.executable, "-P"]
    program = docker_program(engine().api)
    if shutil.which(program[0]) is None:
        raise RigError("the rig runs in a container here, which takes the `docker` command; install it")
    socket = engine().socket or _socket_on_its_host()
    binds = [f"{socket}:{_SOCKET}", *(f"{path}:{path}" for path in ("/sys/fs/cgroup", SCRATCH_ROOT))]
    uses_systemd = engine().info["CgroupDriver"] == "systemd"
    if uses_systemd or (mode is Mode.BORROWED and os.path.isdir("/run/systemd")):
        binds.append("/run/systemd:/run/systemd")
    options = [
        *("--rm", "--interactive", "--sig-proxy=false", "--log-driver=none"),
        *(f"--name=testbed-rig-{run_id}-{secrets.token_hex(2)}", f"--label={LAUNCHER_LABEL}={run_id}"),
        *("--pid=host", "--network=host", "--cgroupns=host", "--userns=host"),
        *(f"--cap-add={name}" for name in _CAPABILITIES),
        # The default profiles forbid mounts, and sysctls even in the rig's own namespaces.
        *(f"--security-opt={o}" for o in ("apparmor=unconfined", "systempaths=unconfined", "label=disable")),
        # `docker` refuses --device if the engine took 2 s to answer its first ping, as a board over ssh may.
        "--mount=type=bind,source=/dev/net/tun,target=/dev/net/tun",
        # That, /dev/loop-control and the loop devices.
        *(f"--device-cgroup-rule={device} rwm" for device in ("c 10:200", "c 10:237", "b 7:*")),
        # Beside the services' groups and ahead of them, so that busy services cannot make the links late.
        *(f"--cgroup-parent={'-.slice' if uses_systemd else '/'}", "--cpu-shares=262144"),
        *(f"--env={pair}" for pair in (f"DOCKER_HOST=unix://{_SOCKET}", "PYTHONDONTWRITEBYTECODE=1")),
    ]
    if mode is Mode.BORROWED:
        binds += _lent([*paths, sys.executable, sys.prefix, site.getusersitepackages(), *sys.path, __file__])
        options += [f"--env={name}" for name in _FINDS_PYTHON if name in os.environ]
    python = sys.executable if mode is Mode.BORROWED else "python3"
    image = rig_image(engine().api, engine().info, empty=mode is Mode.BORROWED)
    return [
        *program,
        "run",
        *options,
        *(f"--volume={bind}" for bind in binds),
        "--entrypoint",
        python,
        image,
        "-P",
    ]


def _socket_on_its_host() -> str:
    address = urlsplit(engine_address().url)
    return address.path if address.scheme == "ssh" and address.path.strip("/") else "/var/run/docker.sock"


def _lent(needed: Iterable[str]) -> list[str]:
    """Every top-level folder but the kernel's and the engine's, and whatever else is needed from those."""
    folders = [path for path in Path("/").iterdir() if path.name not in _NOT_LENT and path.is_dir()]
    for path in sorted({Path(path).absolute() for path in needed if path and os.path.exists(path)}):
        is_covered = any(path.is_relative_to(folder) for folder in (*folders, Path(SCRATCH_ROOT)))
        if not is_covered and path.parts[1:2] in (("var",), ("run",), ("dev",)):
            folders.append(path)
    return [
        f"{path}:{path}{':ro' if path.parts[1].startswith(_LENT_READ_ONLY) else ''}"
        for path in folders
        if ":" not in str(path)
    ]
