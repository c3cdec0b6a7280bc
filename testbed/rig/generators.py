"""The load generators: a Locust process for each workload, inside its site's network."""

from testbed.errors import RigError
from testbed.rig.child import Child
from testbed.rig.network.resolver import ADDRESS
from testbed.rig.stage import Stage

_GRACE = 30


class Generators:
    def __init__(self, stage: Stage) -> None:
        """Starts the processes, which then load Locust while the services start."""
        self._stage, self._control = stage, stage.control
        self._workers = []
        for workload in stage.job.workloads:
            with stage.load_hosts[workload.site].namespace.entered():
                worker = Child(
                    self._control,
                    "load generator",
                    "testbed.load.worker",
                    priority=-10,
                    consume=self._forward,
                )
            stage.callback(worker.close)
            self._workers.append((worker, workload))

    def _forward(self, line: bytes) -> bool:
        is_record = b'"ready"' not in line[:20]
        if is_record:
            self._control.emit_line(line)
        return is_record

    def prepare(self) -> None:
        for worker, workload in self._workers:
            hosts = self._stage.resolver.addresses_for(workload.site)
            worker.send({"workload": workload.model_dump(mode="json"), "hosts": hosts, "resolver": ADDRESS})
        for worker, _ in self._workers:
            worker.receive()

    def begin(self, zero: float) -> None:
        for worker, _ in self._workers:
            worker.send({"zero": self._control.origin + zero})

    def drain(self) -> None:
        longest = max(load.deadline for load in self._stage.condition.loads)
        if not self._control.wait_for(lambda: all(w.finished for w, _ in self._workers), longest + _GRACE):
            raise RigError("a load generator did not finish after its last deadline")
        self._control.sleep(0)
