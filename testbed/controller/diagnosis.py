"""What `doctor` finds: on the user's side, at the engine, and by asking a rig to try each thing."""

import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version

from testbed.controller.docker_command import DockerFailed, docker_command, docker_program
from testbed.controller.launcher import Rig
from testbed.controller.placement import Engine, Mode, choose_mode, engine
from testbed.errors import RigError
from testbed.rig.engine import ENGINE_ERRORS, engine_address, explain
from testbed.rig.engine_kinds import has_containerd_store, is_podman
from testbed.rig.owner import new_run_id
from testbed.wire.orders import Check, Doctor

_DEADLINE = 60
_LIBRARIES = ("docker", "locust", "numpy", "pydantic", "pyroute2")
_PLACES = {
    Mode.PROCESS: "a child process",
    Mode.BORROWED: "a container, with this host's files and Python",
    Mode.IMAGE: "a container on the engine's host, to which your files are copied",
}


def diagnose() -> Iterator[Check]:
    """What passes names no user, host or folder, so that the report can be pasted in public."""
    system = f"{platform.system()} {platform.release()}, {platform.machine()}"
    detail = f"{version('lowres-testbed')} on Python {platform.python_version()}, {system}"
    yield Check(name="testbed", ok=True, detail=detail)
    yield Check(name="libraries", ok=True, detail=", ".join(map(_installed, _LIBRARIES)))
    try:
        yield from _engine_checks(engine())
    except (RigError, *ENGINE_ERRORS) as error:
        yield Check(name="docker", ok=False, detail=_told(error))
    try:
        with Rig(new_run_id(), mode := choose_mode()) as rig:
            found = rig.ask(Doctor()).checks
    except (RigError, *ENGINE_ERRORS) as error:
        yield Check(name="rig", ok=False, detail=_told(error))
    else:
        yield Check(name="rig", ok=True, detail=_PLACES[mode])
        yield from found


def _told(error: Exception) -> str:
    return str(error) if isinstance(error, RigError) else explain(error)


def _installed(library: str) -> str:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        return f"no {library}"


def _engine_checks(found: Engine) -> Iterator[Check]:
    api, info = found.api, found.info
    kind = f"{'Podman' if is_podman(api) else 'Docker'} {info['ServerVersion']}"
    way = f"{'here' if found.socket else 'elsewhere'}, by {engine_address().url.rpartition('://')[0] or 'tcp'}://"
    store = "the containerd store" if has_containerd_store(api) else f"images on {info['Driver']}"
    detail = f"{kind}, with the {info['CgroupDriver']} cgroup driver and {store}; {way.replace('http+', '')}"
    yield Check(name="docker", ok=True, detail=detail)
    guards = [option.partition(",")[0].removeprefix("name=") for option in info.get("SecurityOptions") or []]
    host = f"{info['OperatingSystem']}, Linux {info['KernelVersion']}, {info['Architecture']}"
    detail = f"{host}, {info['NCPU']} cores; {', '.join(guards) or 'no security modules'}"
    yield Check(name="host", ok=True, detail=detail)
    if shutil.which(docker_program(api)[0]) is None:
        detail = "there is no `docker` command, which builds, pulls, and starts a rig in a container"
        yield Check(name="command", ok=False, detail=detail, remedy="install Docker's command line")
        return
    yield _version_check("command", ["--version"], "the `docker` command fails", "install it again")
    if not is_podman(api):  # Its own builder reads what BuildKit does.
        yield _version_check(
            "buildx",
            ["buildx", "version"],
            "a Dockerfile with `RUN --mount` or a heredoc cannot be built",
            "install Docker's buildx plugin",
        )


def _version_check(name: str, arguments: list[str], lack: str, remedy: str) -> Check:
    try:
        return Check(name=name, ok=True, detail=docker_command(*arguments, seconds=_DEADLINE).strip())
    except (DockerFailed, RigError):
        return Check(name=name, ok=False, detail=lack, remedy=remedy)
