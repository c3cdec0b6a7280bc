"""`kill`: SIGKILL. The service comes back when `for` ends or, without one, by its restart policy."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.kill import Kill
from testbed.faults.occurrence import Fault
from testbed.rig.stage import Stage


@contextmanager
def kill(stage: Stage, fault: Fault, spec: Kill, touched: Counter[str]) -> Iterator[None]:
    services = stage.services_named(spec.service)
    hold = fault.end != fault.start
    touched["processes"] = sum(service.kill(hold=hold) for service in services)
    yield
    if hold and stage.needs_services:
        for service in services:
            service.release()
