"""`kill`: SIGKILL. The service comes back when `for` ends or, without one, by its restart policy."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.kill import Kill
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: Kill) -> Iterator[None]:
    stage = injection.stage
    services = stage.services.named(spec.service)
    hold = injection.fault.end != injection.fault.start
    injection.touched["processes"] = sum(service.kill(hold=hold) for service in services)
    yield
    if hold and injection.needs_services():
        for service in services:
            service.release()
