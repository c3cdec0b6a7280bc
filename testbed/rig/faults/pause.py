"""`pause`: freezes a service. Its sockets stay open, and the kernel still accepts connections for it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.errors import RigError
from testbed.faults.occurrence import Fault
from testbed.faults.pause import Pause
from testbed.rig.stage import Stage


@contextmanager
def pause(stage: Stage, fault: Fault, spec: Pause, touched: Counter[str]) -> Iterator[None]:
    services = stage.services_named(spec.service)

    def frozen() -> bool:
        return all(service.placement.group.is_frozen or not service.running for service in services)

    for service in services:
        service.pause(True)
    try:
        if not stage.control.wait_for(frozen, 5, step=0.005):
            raise RigError(f"{spec.service} did not freeze")
        touched["processes"] = sum(len(service.placement.group.processes()) for service in services)
        yield
    finally:
        for service in services:
            service.pause(False)
