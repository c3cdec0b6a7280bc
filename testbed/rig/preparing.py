"""`prepare`: runs each step once, with network access. The volumes last until the rig's input closes."""

import json
from typing import Any

from testbed.errors import StartError
from testbed.rig.control import Control
from testbed.rig.engine import connect
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.owner import LABEL
from testbed.rig.runtime.container import create_container, start_container
from testbed.rig.runtime.mounts import mounts_for
from testbed.rig.runtime.output import Output
from testbed.spec.prepare import PrepareStep
from testbed.spec.quantities import format_duration
from testbed.wire.job import Job


class Preparation:
    def __init__(self, control: Control, job: Job, tag: str) -> None:
        self._control, self._job, self._tag = control, job, tag
        self._api: Any = None
        self._volumes: dict[str, str] = {}

    def close(self) -> None:
        remove_leftovers(self._api, lambda tag: tag == self._tag)

    def hold(self) -> None:
        self._api = connect()
        (scratch_root() / self._tag).mkdir(mode=0o700)
        for step in self._job.prepare:
            self._run(step)
        self._control.emit_line(json.dumps({"type": "answer", "volumes": self._volumes}).encode() + b"\n")
        while True:
            self._control.sleep(60)

    def _volume(self, name: str) -> str:
        self._volumes[name] = f"{self._tag}_prepared_{name}"
        self._api.create_volume(self._volumes[name], labels={LABEL: self._tag})
        return self._volumes[name]

    def _run(self, step: PrepareStep) -> None:
        api, control, job = self._api, self._control, self._job
        name = job.condition.services_named(step.service)[0]
        service = job.condition.services[name]
        entrypoint = service.entrypoint if step.entrypoint is None else step.entrypoint
        service = service.model_copy(update={"command": step.command, "entrypoint": entrypoint})
        mounts = mounts_for(api, job, name, self._volume, scratch_root() / self._tag)
        container = create_container(
            api, self._tag, name, service, job.images[name].id, mounts, role="prepare"
        )
        output = Output(control, name)
        chunks = start_container(api, container, name)
        follower, began = control.spawn(lambda: output.follow(chunks)), control.now()
        while not control.wait_for(lambda: not follower.is_alive(), min(30, step.timeout)):
            if control.now() - began >= step.timeout:
                raise StartError(f"preparing {name} took over {format_duration(step.timeout)} (`timeout`)")
            control.emit({"type": "phase", "t": control.now(), "phase": "starting"})  # It is still alive.
        if code := api.wait(container, timeout=60)["StatusCode"]:
            raise StartError(f"preparing {name} ended with code {code}. {output.tail()}")
        api.remove_container(container)
