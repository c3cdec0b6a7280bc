"""The programs within an image, which may belie its label: BuildKit writes whichever was asked for."""

import io
import posixpath
import re
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import docker

from testbed.rig import elf
from testbed.rig.container_files import start_of_file
from testbed.rig.owner import LAUNCHER_LABEL
from testbed.spec.services import Service
from testbed.wire.trials import Image

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_FIRST_LINE, _MOST_INTERPRETERS = 256, 5  # The kernel's own limits.
_LIBRARY = re.compile(r"\.so(\.[\d.]+)?$")


class Program(NamedTuple):
    path: str
    arch: str


@contextmanager
def _unstarted(api: Any, image: str, platform: str | None, **settings: Any) -> Iterator[str]:
    container = api.create_container(image, platform=platform, labels={LAUNCHER_LABEL: ""}, **settings)["Id"]
    try:
        yield container
    finally:
        with suppress(docker.errors.NotFound):
            api.remove_container(container, v=True)


def holds_platform(api: Any, image: str, platform: str) -> bool:
    with suppress(docker.errors.APIError), _unstarted(api, image, platform, command=["none"]):
        return True
    return False


def first_program(api: Any, image: str, platform: str | None, service: Service) -> Program | None:
    """What the service starts as, or that script's interpreter. None if it is not among the image's files."""
    settings = {
        "command": service.command,
        "entrypoint": [""] if service.entrypoint == [] else service.entrypoint,
        "working_dir": service.working_dir,
        "environment": {name: value for name, value in service.environment.items() if name == "PATH"},
    }
    with suppress(docker.errors.APIError), _unstarted(api, image, platform, **settings) as container:
        about = api.inspect_container(container)
        word, config = about["Path"], about["Config"]
        search = next((v[5:] for v in config.get("Env") or [] if v.startswith("PATH=")), _USUAL_PATH)
        covered = [*(volume.target for volume in service.volumes), *service.files]
        for _ in range(_MOST_INTERPRETERS):
            for folder in [""] if "/" in word else search.split(":"):
                path = posixpath.normpath(posixpath.join("/", config.get("WorkingDir") or "", folder, word))
                if any(f"{path}/".startswith(f"{target.rstrip('/')}/") for target in covered):
                    return None
                if start := start_of_file(api, container, path, _FIRST_LINE):
                    break
            if arch := elf.arch_of(start):
                return Program(path, arch)
            if not (script := re.match(rb"#![ \t]*(\S+)", start)):
                break
            word = script[1].decode(errors="replace")
    return None


def marked_for_qemu(api: Any, image: Image) -> Image:
    """A copy whose programs an arm64 host gives to qemu, though it could run them itself."""
    repository, tag = "testbed-build", f"{image.id.removeprefix('sha256:')[:12]}-qemu"
    try:
        copy = api.inspect_image(f"{repository}:{tag}")["Id"]
    except docker.errors.NotFound:
        config = api.inspect_image(image.id)["Config"] or {}
        command = None if config.get("Cmd") or config.get("Entrypoint") else ["none"]
        with (
            _unstarted(api, image.id, image.platform, command=command) as container,
            tempfile.TemporaryFile() as files,
            tempfile.TemporaryFile() as programs,
        ):
            files.writelines(api.export(container))
            files.seek(0)
            copy_programs_marked(files, programs)
            programs.seek(0)
            api.put_archive(container, "/", programs)
            copy = api.commit(container, repository, tag)["Id"]
    return image.model_copy(update={"id": copy, "platform": None, "emulated": True})


def copy_programs_marked(source: IO[bytes], target: IO[bytes]) -> None:
    """From one tar archive to another."""
    copied = set()
    with tarfile.open(fileobj=source) as files, tarfile.open(fileobj=target, mode="w") as programs:
        for member in files:
            if member.islnk() and member.linkname in copied:
                programs.addfile(member)
            elif member.isfile() and member.mode & 0o111 and not _LIBRARY.search(member.name):
                file = files.extractfile(member)
                assert file is not None
                if elf.arch_of(header := file.read(elf.HEADER_SIZE)) == "arm64":
                    programs.addfile(member, io.BytesIO(elf.marked(header) + file.read()))
                    copied.add(member.name)
