"""`exec`: runs a command beside a service, inside its limits. The output goes to the service's log."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from testbed.faults.exec import Exec
from testbed.rig.faults.injection import Injection
from testbed.rig.runtime.supervisor import Supervisor

LONGEST_COMMAND = 60


@contextmanager
def apply(injection: Injection, spec: Exec) -> Iterator[None]:
    """The fault keeps its planned times, however long the command takes."""
    stage = injection.stage

    def run(service: Supervisor) -> None:
        code, output = service.instance.execute(spec.command, max(LONGEST_COMMAND, spec.lasts or 0))
        service.output.follow(iter([output.encode()]))
        if code != 0:
            how = "did not end in time" if code is None else f"exited with code {code}"
            injection.record_failure(f"the command {how}: {output.strip()[-300:]}".removesuffix(": "))

    for service in stage.services.named(spec.service):
        injection.errands.append(stage.control.spawn(partial(run, service)))
        injection.touched["commands"] += 1
    yield
