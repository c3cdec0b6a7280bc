"""Finds, pulls or builds each service's image, and its ARM build."""

import hashlib
import json
import platform
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import docker

from testbed.controller.docker_command import DockerFailed, docker_build, docker_command
from testbed.controller.image_programs import Program, first_program, holds_platform
from testbed.errors import InputError, RigError
from testbed.plan import Condition
from testbed.rig.engine import arch_name, connect
from testbed.rig.engine_kinds import has_containerd_store
from testbed.spec.services import Build, Service
from testbed.wire.trials import Image

_PLATFORMS = {"arm64": "linux/arm64", "armv7": "linux/arm/v7"}
_ALSO_RUNS = {"arm64": "armv7", "amd64": "386"}
# The variants that a board runs, the best first.
_VARIANTS = {"arm64": ("v8", None), "armv7": ("v7", None, "v6", "v5")}
_NOT_IN_THE_REGISTRY = re.compile(r"denied|unauthorized|no such manifest|manifest unknown|name unknown", re.I)


class NoImage(Exception):
    """An image could not be found, pulled or built."""


class Images:
    def __init__(self, emulate: Callable[[list[str]], None], say: Callable[[str], None]) -> None:
        self._emulate, self._say = emulate, say
        self._built: set[str] = set()
        self._programs: dict[str, Program | None] = {}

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
        reference = self._build(name, service.build, self.host_arch) if service.build else str(service.image)
        found = self._find(reference)
        arch = arch_name(found["Architecture"])
        # Only where ARM comes into it is a look inside worth its time.
        if {arch, self.host_arch} != {"amd64"} and (program := self._program(found, None, service)):
            arch = program.arch
        image = self._image(found, arch, None)
        if image.emulated and arch not in _PLATFORMS:
            what = "what was built" if service.build else service.image
            raise NoImage(f"{what} is for {arch}, which this {self.host_arch} host cannot run")
        return image

    def for_arch(self, name: str, service: Service, arch: str) -> Image:
        if service.arm_image is not None:
            what, found = service.arm_image, self._find(service.arm_image, arch)
        elif service.build is not None:
            what, found = "what was built", self._find(self._build(name, service.build, arch))
        else:
            what, found = str(service.image), self._find(str(service.image))
        label, variant = arch_name(found["Architecture"]), None
        if label != arch:
            # With that store one image may hold several platforms, and describes only the host's.
            if has_containerd_store(self.api) and holds_platform(self.api, found["Id"], _PLATFORMS[arch]):
                label, variant = arch, _PLATFORMS[arch]
            elif service.arm_image is None and service.build is None:
                found = self._find(self._published_variant(what, found, arch), arch)
                label = arch_name(found["Architecture"])
        program = self._program(found, variant, service)
        if label != arch and (program is None or program.arch != arch):
            raise NoImage(f"{what} is for {label}, not {arch}")
        if program is not None and program.arch != arch:
            raise NoImage(
                f"{what} is labelled {arch}, but its {program.path} is a program for {program.arch}"
            )
        return self._image(found, arch, variant)

    def _image(self, found: dict[str, Any], arch: str, variant: str | None) -> Image:
        content = found["Id"]
        # That store's id also covers a record of when the image was built, however little had changed.
        if variant is None and has_containerd_store(self.api):
            facts = json.dumps([found["RootFS"], found["Config"], found["Architecture"]], sort_keys=True)
            content = f"content:{hashlib.sha256(facts.encode()).hexdigest()}"
        emulated = arch not in (self.host_arch, _ALSO_RUNS.get(self.host_arch))
        return Image(id=found["Id"], content=content, arch=arch, platform=variant, emulated=emulated)

    def _program(self, found: dict[str, Any], variant: str | None, service: Service) -> Program | None:
        starting = {"command", "entrypoint", "working_dir", "environment", "volumes", "files"}
        key = f"{found['Id']} {variant} {service.model_dump_json(include=starting)}"
        if key not in self._programs:
            self._programs[key] = first_program(self.api, found["Id"], variant, service)
        return self._programs[key]

    def _find(self, reference: str, arch_to_pull: str | None = None) -> dict[str, Any]:
        try:
            found: dict[str, Any] = self.api.inspect_image(reference)
        except docker.errors.NotFound:
            self._say(f"Pulling {reference}")
            options = [f"--platform={_PLATFORMS[arch_to_pull]}"] if arch_to_pull else []
            try:
                docker_command("pull", "--quiet", *options, "--", reference)
            except DockerFailed as error:
                raise NoImage(
                    f"the image {reference} is not here, and could not be pulled:\n  {error}"
                ) from error
            found = self.api.inspect_image(reference)
        except (docker.errors.APIError, docker.errors.NullResource) as error:
            raise NoImage(f"{reference!r} is not an image's name") from error
        return found

    def _published_variant(self, reference: str, found: dict[str, Any], arch: str) -> str:
        """Named by its own digest, since pulling by tag would replace the user's native image.

        Podman and the containerd store give a local image digests too, so only a registry can tell it apart.
        """
        digests = [digest for digest in found.get("RepoDigests") or [] if not digest.startswith("localhost/")]
        is_published, unanswered = False, None
        for digest in digests:
            try:
                index = json.loads(docker_command("manifest", "inspect", "--", digest, seconds=120))
            except DockerFailed as error:
                unanswered = unanswered if _NOT_IN_THE_REGISTRY.search(str(error)) else error
                continue
            is_published = True
            if variant := _variant_in(index, arch):
                return f"{digest.partition('@')[0]}@{variant}"
        if is_published:
            raise NoImage(f"{reference} is not published for {arch}")
        if unanswered is not None:
            raise RigError(
                f"`arm_image` names no ARM build of {reference}, and no registry could be asked for one: "
                f"{unanswered}"
            ) from unanswered
        label = arch_name(found["Architecture"])
        where = ", and no registry offers you another" if digests else ""
        raise NoImage(
            f"{reference} is a local image for {label} only{where}; name its ARM build in `arm_image`"
        )

    def _build(self, name: str, build: Build, arch: str) -> str:
        # A steady tag keeps the layers for the next run, and leaves the user's own tags alone.
        tag = f"testbed-build:{hashlib.sha256(build.model_dump_json().encode()).hexdigest()[:12]}-{arch}"
        if tag in self._built:
            return tag
        self._say(f"Building {name} for {arch}")
        target, options = _PLATFORMS.get(arch, f"linux/{arch}"), []
        if arch != self.host_arch:
            self._emulate([arch])
            options.append(f"--platform={target}")
        options += [f"--target={build.target}"] if build.target else []
        # BuildKit sets these itself, but the older builder does not.
        parts = dict(zip(("TARGETOS", "TARGETARCH", "TARGETVARIANT"), target.split("/"), strict=False))
        arguments = parts | {"TARGETPLATFORM": target} | build.args
        options += [f"--build-arg={key}={value}" for key, value in arguments.items()]
        try:
            docker_build(tag, Path(build.context), *options, dockerfile=build.dockerfile)
        except DockerFailed as error:
            raise NoImage(f"the build for {arch} failed:\n  {error}") from error
        self._built.add(tag)
        return tag


def _variant_in(index: dict[str, Any], arch: str) -> str | None:
    digests = {
        target.get("variant"): str(entry["digest"])
        for entry in index.get("manifests") or []
        if (target := entry.get("platform", {})).get("os") == "linux"
        and arch_name(target.get("architecture", "")) == arch
    }
    return next((digests[variant] for variant in _VARIANTS[arch] if variant in digests), None)
