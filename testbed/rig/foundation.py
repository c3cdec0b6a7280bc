"""What outlasts a trial: all that is costly to make, and that holds none of the system's state."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.rig.engine import ENGINE_ERRORS, arch_name, connect
from testbed.rig.files.areas import Areas, find_areas
from testbed.rig.hardware.image_layers import find_layers
from testbed.rig.hardware.qemu import enable_emulation
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.load.workers import Workers
from testbed.rig.owner import is_dead, made_by
from testbed.rig.runtime.holders import Holders
from testbed.rig.tiny_programs import ensure_holder_image
from testbed.wire.trials import Image, System

if TYPE_CHECKING:
    from testbed.rig.tls.authority import Authority


class Foundation:
    def __init__(self, tag: str, shared_workers: Workers | None = None) -> None:
        self.tag, self._shared_workers = tag, shared_workers
        self.api: Any = None  # Until there is a container to run.
        self.uses_slices = False
        self.holders = Holders(tag)
        self.areas = Areas()
        self.prepared: dict[str, str] = {}  # The engine's name for each volume that `prepare` filled.
        self.files_left: dict[str, None] = {}  # The user's own, that trials have changed so far.
        self._system: System | None = None
        self._emulated: set[str] = set()
        self._layers: dict[tuple[str, str | None], list[str]] = {}
        self._trial_numbers = count(1)
        self._made = ExitStack()
        self._made.callback(lambda: remove_leftovers(self.api, made_by(tag)))

    @property
    def system(self) -> System:
        if self._system is None:
            raise RigError("no system is up")
        return self._system

    @cached_property
    def scratch(self) -> Path:
        folder = scratch_root() / self.tag
        folder.mkdir(mode=0o711)
        return folder

    @cached_property
    def workers(self) -> Workers:
        return self._shared_workers or self._made.enter_context(closing(Workers()))

    @cached_property
    def authority(self) -> "Authority":
        from testbed.rig.tls.authority import Authority  # Slow to import, and most runs need no TLS.

        return Authority(self.tag)

    def next_trial_tag(self) -> str:
        return f"{self.tag}_t{next(self._trial_numbers)}"

    def connect(self) -> None:
        if self.api is None:
            self.api = connect()
            engine = self.api.info()
            self.uses_slices = engine["CgroupDriver"] == "systemd"
            ensure_holder_image(self.api, arch_name(engine["Architecture"]))

    def layers_of(self, image: Image) -> list[str]:
        if (image.id, image.platform) not in self._layers:
            self._layers[image.id, image.platform] = find_layers(self.api, self.tag, image)
        return self._layers[image.id, image.platform]

    def emulate(self, arches: Iterable[str]) -> None:
        for arch in sorted(set(arches) - self._emulated):
            enable_emulation(arch, self.tag, self.scratch)
            self._emulated.add(arch)

    def lay(self, control: Control, system: System) -> None:
        self._system = None
        if system.is_remote:
            os.makedirs(system.folder, exist_ok=True)  # Where a builtin service starts.
        if system.images:
            self.connect()
        with suppress(RigError, OSError, *ENGINE_ERRORS):  # What a crashed run left would disturb this one.
            remove_leftovers(self.api, is_dead)
        self.emulate(image.arch for image in system.images.values() if image.emulated)
        self.holders.keep_only(control, self.api, {name: system.services[name] for name in system.images})
        self.areas = find_areas(system)
        self._system = system

    def close(self) -> None:
        self._made.close()
