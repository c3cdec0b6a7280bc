"""`kill`: SIGKILL. The service comes back when `for` ends or, without one, by its restart policy."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.rig.stage import Stage
from testbed.scenario.faults import Fault, Kill


@contextmanager
def kill(stage: Stage, fault: Fault, spec: Kill, touched: Counter[str]) -> Iterator[None]:
    service = stage.services[spec.service]
    hold = fault.end != fault.start
    touched["processes"] = service.kill(hold=hold)
    yield
    if hold and not stage.is_over:
        service.release()
