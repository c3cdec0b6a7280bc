"""`prepare`: runs each step once, with network access. The volumes last as long as the rig."""

from functools import partial

from testbed.errors import StartError
from testbed.rig.control import Control
from testbed.rig.files.areas import find_areas
from testbed.rig.files.isolation import Files
from testbed.rig.foundation import Foundation
from testbed.rig.owner import LABEL
from testbed.rig.runtime.container import create_container, start_container
from testbed.rig.runtime.mounts import mounts_for
from testbed.rig.runtime.output import Output
from testbed.spec.prepare import PrepareStep
from testbed.spec.quantities import format_duration
from testbed.wire.trials import System


def fill_volumes(control: Control, foundation: Foundation, system: System, steps: list[PrepareStep]) -> None:
    foundation.connect()
    foundation.emulate(image.arch for image in system.images.values() if image.emulated)
    files = Files(foundation.scratch, find_areas(system))
    files.begin(writes_through=True)  # What a step fetches into a bind mount is for every trial.
    for step in steps:
        _run(control, foundation, system, files, step)


def _volume(foundation: Foundation, name: str) -> str:
    foundation.prepared[name] = f"{foundation.tag}_prepared_{name}"
    foundation.api.create_volume(foundation.prepared[name], labels={LABEL: foundation.tag})
    return foundation.prepared[name]


def _run(control: Control, foundation: Foundation, system: System, files: Files, step: PrepareStep) -> None:
    api, name = foundation.api, system.services_named(step.service)[0]
    service = system.services[name]
    entrypoint = service.entrypoint if step.entrypoint is None else step.entrypoint
    service = service.model_copy(update={"command": step.command, "entrypoint": entrypoint})
    mounts = mounts_for(api, system, name, partial(_volume, foundation), files, foundation.scratch)
    image = system.images[name]
    container = create_container(api, foundation.tag, name, service, image, mounts, role="prepare")
    output = Output(control, name)
    chunks = start_container(api, container, name)
    follower, began = control.spawn(lambda: output.follow(chunks)), control.now()
    while not control.wait_for(lambda: not follower.is_alive(), min(30, step.timeout)):
        if control.now() - began >= step.timeout:
            raise StartError(f"preparing {name} took over {format_duration(step.timeout)} (`timeout`)")
        control.phase("starting")  # It is still alive.
    if code := api.wait(container, timeout=60)["StatusCode"]:
        raise StartError(f"preparing {name} ended with code {code}. {output.tail()}")
    api.remove_container(container)
