"""Finds, pulls or builds each service's image, and its ARM build."""

import hashlib
import json
import platform
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import docker

from testbed.controller.docker_command import DockerFailed, docker_command
from testbed.errors import InputError, RigError
from testbed.plan import Condition
from testbed.rig.engine import arch_name, connect
from testbed.spec.services import Build, Service
from testbed.wire.trials import Image

_PLATFORMS = {"amd64": "linux/amd64", "arm64": "linux/arm64", "armv7": "linux/arm/v7"}


class NoImage(Exception):
    """An image could not be found, pulled or built."""


class Images:
    def __init__(self, emulate: Callable[[list[str]], None], say: Callable[[str], None]) -> None:
        self._emulate, self._say = emulate, say
        self._built: dict[tuple[str, str], Image] = {}

    @cached_property
    def api(self) -> Any:
        return connect()

    @cached_property
    def host_arch(self) -> str:
        return arch_name(self.api.info()["Architecture"])

    def for_condition(self, condition: Condition) -> dict[str, Image]:
        images = {}
        for name, service in condition.services.items():
            hardware = condition.sites[service.site].hardware
            arch = hardware.arch if hardware and hardware.is_arm and hardware.arm == "full" else None
            try:
                if service.is_container:
                    images[name] = self.for_arch(name, service, arch) if arch else self.native(name, service)
                elif arch and arch != arch_name(platform.machine()):
                    raise NoImage("a local process has no ARM build")
            except NoImage as error:
                raise InputError(
                    f"services.{name}: {'arm: full needs its ARM build: ' if arch else ''}{error}"
                ) from error
        return images

    def native(self, name: str, service: Service) -> Image:
        if service.build is not None:
            return self._build(name, service.build, self.host_arch)
        image = self._find(str(service.image))
        if image.emulated and not image.arch.startswith("arm"):
            raise NoImage(
                f"{service.image} is built for {image.arch}, which this {self.host_arch} host cannot run"
            )
        return image

    def for_arch(self, name: str, service: Service, arch: str) -> Image:
        if service.arm_image is not None:
            image = self._find(service.arm_image)
        elif service.build is not None:
            image = self._build(name, service.build, arch)
        elif (image := self._find(str(service.image))).arch != arch:
            image = self._find(self._published_variant(str(service.image), arch))
        if image.arch != arch:
            raise NoImage(f"{service.arm_image or 'what was built'} is for {image.arch}, not {arch}")
        return image

    def _find(self, reference: str) -> Image:
        try:
            found = self.api.inspect_image(reference)
        except docker.errors.NotFound:
            self._say(f"Pulling {reference}")
            try:
                docker_command("pull", "--quiet", "--", reference)
            except DockerFailed as error:
                raise NoImage(
                    f"the image {reference} is not here, and could not be pulled:\n  {error}"
                ) from error
            found = self.api.inspect_image(reference)
        except (docker.errors.APIError, docker.errors.NullResource) as error:
            raise NoImage(f"{reference!r} is not an image's name") from error
        arch = arch_name(found["Architecture"])
        runs_natively = arch == self.host_arch or (arch, self.host_arch) == ("armv7", "arm64")
        return Image(id=found["Id"], arch=arch, emulated=not runs_natively)

    def _published_variant(self, reference: str, arch: str) -> str:
        """Named by its own digest, since pulling by tag would replace the user's native image."""
        digests = self.api.inspect_image(reference).get("RepoDigests")
        if not digests:
            raise NoImage(
                f"{reference} is a local image for {self.host_arch} only; name its ARM build in `arm_image`"
            )
        try:
            index = json.loads(docker_command("manifest", "inspect", "--", digests[0], seconds=120))
        except DockerFailed as error:
            raise RigError(
                f"the registry could not be asked for an ARM build of {reference}: {error}"
            ) from error
        for entry in index.get("manifests", []):
            target = entry.get("platform", {})
            if target.get("os") == "linux" and arch_name(target.get("architecture", "")) == arch:
                return f"{digests[0].partition('@')[0]}@{entry['digest']}"
        raise NoImage(f"{reference} is not published for {arch}")

    def _build(self, name: str, build: Build, arch: str) -> Image:
        key = (build.model_dump_json(), arch)
        if key in self._built:
            return self._built[key]
        self._say(f"Building {name} for {arch}")
        if arch != self.host_arch:
            self._emulate([arch])
        # A steady tag keeps the layers for the next run, and leaves the user's own tags alone.
        tag = f"testbed-build:{hashlib.sha256(key[0].encode()).hexdigest()[:12]}-{arch}"
        options = [f"--platform={_PLATFORMS[arch]}"] if arch != self.host_arch else []
        options += [f"--file={Path(build.context, build.dockerfile)}"] if build.dockerfile else []
        options += [f"--target={build.target}"] if build.target else []
        options += [
            f"--build-arg={key}={value}" for key, value in ({"TARGETARCH": arch} | build.args).items()
        ]
        try:
            docker_command("build", "--force-rm", f"--tag={tag}", *options, build.context)
        except DockerFailed as error:
            raise NoImage(f"the build for {arch} failed:\n  {error}") from error
        self._built[key] = self._find(tag)
        return self._built[key]
