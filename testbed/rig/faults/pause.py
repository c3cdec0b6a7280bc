"""`pause`: freezes a service. Its sockets stay open, and the kernel still accepts connections for it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.errors import RigError
from testbed.rig.stage import Stage
from testbed.scenario.faults import Fault, Pause


@contextmanager
def pause(stage: Stage, fault: Fault, spec: Pause, touched: Counter[str]) -> Iterator[None]:
    service = stage.services[spec.service]
    group = service.placement.group
    service.pause(True)
    try:
        if not stage.control.wait_for(lambda: group.is_frozen or not service.running, 5, step=0.005):
            raise RigError(f"{spec.service} did not freeze")
        touched["processes"] = len(group.processes())
        yield
    finally:
        service.pause(False)
