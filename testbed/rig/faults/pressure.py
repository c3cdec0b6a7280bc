"""`pressure`: other work on a site takes its cores, memory or disk, or its chip slows down."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.faults.pressure import Pressure
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: Pressure) -> Iterator[None]:
    stage = injection.stage
    injection.touched["processes"] = 0
    with ExitStack() as applied:
        for site in stage.system.sites_named(spec.site):
            device = stage.devices.by_site.get(site)
            if device is None:  # It has no services.
                continue
            injection.touched["processes"] += sum(
                len(group.processes()) for group in device.services.values()
            )
            if spec.slowdown:
                applied.enter_context(device.heated(spec.slowdown))
            if spec.cpu or spec.memory:
                memory = spec.bytes_of(device.hardware.budget or 0) if spec.memory else None
                applied.enter_context(device.sharing_with(cpu=spec.cpu, memory=memory))
            if spec.cpu:
                applied.enter_context(stage.models.crowded(site, spec.cpu))
            if spec.disk:
                injection.touched["bytes"] += applied.enter_context(stage.storage.filled(site, spec.disk))
        yield
