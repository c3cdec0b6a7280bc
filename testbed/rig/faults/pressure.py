"""`pressure`: other work on a site takes its cores, memory or disk, or its chip slows down."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.faults.occurrence import Fault
from testbed.faults.pressure import Pressure
from testbed.rig.stage import Stage


@contextmanager
def pressure(stage: Stage, fault: Fault, spec: Pressure, touched: Counter[str]) -> Iterator[None]:
    touched["processes"] = 0
    with ExitStack() as applied:
        for site in stage.condition.sites_named(spec.site):
            device = stage.devices.by_site.get(site)
            if device is None:  # It has no services.
                continue
            touched["processes"] += sum(len(group.processes()) for group in device.services.values())
            if spec.slowdown:
                applied.enter_context(device.heated(spec.slowdown))
            if spec.cpu or spec.memory:
                applied.enter_context(device.sharing_with(spec))
            if spec.disk:
                touched["bytes"] += applied.enter_context(stage.storage.filled(site, spec.disk))
        yield
