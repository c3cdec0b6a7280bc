"""`exec`: runs a command beside a service, inside its limits. The output goes to the service's log."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from testbed.faults.exec import Exec
from testbed.faults.occurrence import Fault
from testbed.rig.runtime.supervisor import Supervisor
from testbed.rig.stage import Stage

LONGEST_COMMAND = 60


@contextmanager
def execute(stage: Stage, fault: Fault, spec: Exec, touched: Counter[str]) -> Iterator[None]:
    """The fault keeps its planned times, however long the command takes."""

    def run(service: Supervisor) -> None:
        code, output = service.instance.execute(spec.command, max(LONGEST_COMMAND, spec.lasts or 0))
        service.output.follow(iter([output.encode()]))
        if code != 0:
            how = "did not end in time" if code is None else f"exited with code {code}"
            detail = f"the command {how}: {output.strip()[-300:]}".removesuffix(": ")
            now = stage.control.now()
            stage.control.emit(
                {"type": "fault", "t": now, "id": fault.id, "event": "failed", "detail": detail}
            )

    for service in stage.services_named(spec.service):
        stage.errands.append(stage.control.spawn(partial(run, service)))
        touched["commands"] += 1
    yield
