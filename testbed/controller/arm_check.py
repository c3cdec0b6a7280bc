"""Plans the ARM check: a few of the run's requests again, on the ARM build under qemu."""

import platform

from testbed.controller.image_programs import marked_for_qemu
from testbed.controller.images import NoImage
from testbed.controller.preparation import Preparation
from testbed.controller.ready_condition import ReadyCondition, make_ready
from testbed.errors import RigError
from testbed.history.manifest import ARM_CHECK, ArmCheck
from testbed.rig.engine import ENGINE_ERRORS, arch_name, explain
from testbed.scenario.resolve import unshaped
from testbed.workload.prepare import first_requests

_REQUESTS = 5
_SPACING = 1.0
# qemu slows plain code about 10 times, and inference up to several hundred times.
_STRETCH = 20
_SHORTEST_DEADLINE = 120.0


def plan_arm_check(
    stressed: ReadyCondition, preparation: Preparation
) -> tuple[ArmCheck | None, ReadyCondition | None]:
    """Neither is given if there is nothing to check; the replay is left out if nothing can be played."""
    condition, system, trial = stressed
    wanted = {}
    for name, service in condition.services.items():
        hardware, image = condition.sites[service.site].hardware, system.images.get(name)
        if hardware is not None and hardware.is_arm and hardware.arm != "off":
            running_on = image.arch if image else arch_name(platform.machine())
            # An arm64 host's own cores prove nothing: they may have instructions that the board's lack.
            is_on_host = running_on == "arm64" and not (image and image.emulated)
            if running_on != hardware.arch or is_on_host:
                wanted[name] = str(hardware.arch)
    if not wanted:
        return None, None

    arch = next(iter(wanted.values()))
    if not any(name in system.images for name in wanted):
        return ArmCheck(arch=arch, skipped="the services are local processes, which have no ARM build"), None
    found, missing = {}, {}
    try:
        for name in wanted:
            try:
                if name not in system.images:
                    raise NoImage("it is a local process")
                found[name] = preparation.images.for_arch(name, condition.services[name], wanted[name])
            except NoImage as error:
                missing[name] = str(error)
        native = [
            name for name, image in found.items() if image.arch == preparation.images.host_arch == "arm64"
        ]
        preparation.emulate([image.arch for name, image in found.items() if image.emulated or name in native])
        found |= {name: marked_for_qemu(preparation.images.api, found[name]) for name in native}
    except RigError as error:
        return ArmCheck(arch=arch, missing=missing, skipped=str(error)), None
    except ENGINE_ERRORS as error:
        return ArmCheck(arch=arch, missing=missing, skipped=explain(error)), None
    if not found:
        return ArmCheck(arch=arch, missing=missing), None

    workloads = [
        first_requests(w, _REQUESTS, _SPACING, max(_SHORTEST_DEADLINE, w.load.deadline * _STRETCH))
        for w in trial.workloads
    ]
    services = dict(condition.services)
    for name in found:
        ready = services[name].ready
        stretched = ready.model_copy(update={"timeout": ready.timeout * _STRETCH / 4})
        services[name] = services[name].model_copy(update={"ready": stretched})
    replay = unshaped(condition, ARM_CHECK).model_copy(
        update={
            "services": services,
            "loads": list({workload.name: workload.load for workload in workloads}.values()),
            "warmup": 0,
            "duration": _REQUESTS * _SPACING,
        }
    )
    images = system.images | found
    made = make_ready(
        preparation.plan, replay, images, workloads, trial.traces, system.scripts, is_remote=system.is_remote
    )
    return ArmCheck(condition=replay, arch=arch, missing=missing), made
