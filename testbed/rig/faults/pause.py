"""`pause`: freezes a service. Its sockets stay open, and the kernel still accepts connections for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.errors import RigError
from testbed.faults.pause import Pause
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: Pause) -> Iterator[None]:
    stage = injection.stage
    services = stage.services.named(spec.service)

    def frozen() -> bool:
        return all(service.placement.group.is_frozen or not service.running for service in services)

    for service in services:
        service.pause(True)
    try:
        if not stage.control.wait_for(frozen, 5, step=0.005):
            raise RigError(f"{spec.service} did not freeze")
        injection.touched["processes"] = sum(len(service.placement.group.processes()) for service in services)
        yield
    finally:
        for service in services:
            service.pause(False)
