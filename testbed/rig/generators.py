"""The load generators: as few Locust processes as can keep the schedule, each sending from many sites."""

import math
import os
import threading
from collections import Counter
from contextlib import suppress
from typing import Any

from testbed.errors import RigError
from testbed.rig.child import Child, start_module
from testbed.rig.network.resolver import ADDRESS
from testbed.rig.setup import Saved
from testbed.rig.stage import Stage
from testbed.workload.workload import Share, Workload

_GRACE = 30
_MOST_WORKERS = 8
# Requests a second that leave one worker most of a slow core to spare.
_EASY_RATE = {"new": 1000, "reuse": 2500}
_WORTH_HELPING = 3  # Seconds of the schedule that are still to come.


def workers_needed(workloads: list[Workload], most: int) -> int:
    """By the busiest second. Polls, streams and TLS cost more, which a worker reports when it happens."""
    need: Counter[int] = Counter()
    for workload in workloads:
        cost = len(workload.load.as_steps()) * max(_EASY_RATE.values()) / _EASY_RATE[workload.load.connection]
        seconds = Counter(map(math.floor, workload.warmup.times + workload.scored.times))
        need.update({second: math.ceil(requests * cost) for second, requests in seconds.items()})
    return max(1, min(most, math.ceil(max(need.values(), default=0) / max(_EASY_RATE.values()))))


class Generators:
    def __init__(self, stage: Stage) -> None:
        """Starts the processes; `prepare` waits until they have loaded Locust."""
        self._stage, self._control = stage, stage.control
        self._children: list[Child[Any, Any]] = []
        self._adding = threading.Lock()
        self._most = min(_MOST_WORKERS, len(os.sched_getaffinity(0)))
        stage.callback(self._close)
        self.scheduled: Counter[str] = Counter()
        for workload in stage.job.workloads:
            self.scheduled[workload.name] += workload.scheduled
        self._open_loop = [w for w in stage.job.workloads if w.load.locustfile is None]
        needed = workers_needed(self._open_loop, self._most) if self._open_loop else 0
        self._workers = [self._start() for _ in range(needed)]
        self._closed_loop = [(self._start(), w) for w in stage.job.workloads if w.load.locustfile is not None]

    def _close(self) -> None:
        with self._adding:
            for child in self._children:
                child.close()

    def _start(self) -> Child[Any, Any]:
        def consume(line: bytes) -> bool:
            if line.startswith(b'{"type":"request"'):
                self._control.emit_line(line)
            elif line.startswith(b'{"type":"busy"'):
                self._control.spawn(lambda: self._help(child))
            else:
                return False
            return True

        namespaces = [host.namespace.descriptor for host in self._stage.load_hosts.values()]
        child: Child[Any, Any] = Child(
            self._control,
            "load generator",
            start_module("testbed.drivers.worker", descriptors=namespaces),
            priority=-10,
            consume=consume,
        )
        self._children.append(child)
        return child

    def _order(self, workloads: list[Workload]) -> dict[str, Any]:
        stage, condition = self._stage, self._stage.condition
        sites = {
            site: {
                "hosts": stage.resolver.addresses_for(site),
                "resolver": ADDRESS,
                "namespace": stage.load_hosts[site].namespace.descriptor,
            }
            for site in {workload.site for workload in workloads}
        }
        span = {"condition": condition.name, "warmup": condition.warmup, "duration": condition.duration}
        return {
            "workloads": [workload.model_dump(mode="json") for workload in workloads],
            "sites": sites,
        } | span

    def prepare(self) -> None:
        for worker in self._workers:
            worker.send(self._order(self._open_loop))
        for worker, workload in self._closed_loop:
            worker.send(self._order([workload]))
        for child in self._children:
            child.receive()

    def begin(self, zero: float, saved: Saved) -> None:
        self._end = zero + self._stage.condition.duration
        self._start_order = {"zero": self._control.origin + zero, "saved": saved, "has_help": True}
        for offset, worker in enumerate(list(self._workers)):
            worker.send(self._start_order | {"share": Share(offset, len(self._workers))})
        for worker, _ in self._closed_loop:
            worker.send({"zero": self._start_order["zero"]})

    def _help(self, busy: Child[Any, Any]) -> None:
        """Starts another worker, which takes half of the busy one's coming requests."""
        if not self._adding.acquire(blocking=False):
            return
        try:
            is_late = self._control.now() > self._end - _WORTH_HELPING
            if len(self._workers) >= self._most or is_late or self._control.stopped:
                return
            helper = self._start()
            helper.send(self._order(self._open_loop))
            helper.receive()
            order: dict[str, Any] = {}  # An empty one sends the helper home.
            with suppress(RigError):  # It has finished meanwhile. Had it crashed, its reader would say so.
                order = self._start_order | {"share": busy.ask({"hand_over": True})["share"]}
                self._workers.append(helper)
                self._control.note("generator", "the load generator was busy, so it was given more processes")
            helper.send(order)
        finally:
            self._adding.release()

    def drain(self) -> None:
        def is_done() -> bool:
            return not self._adding.locked() and all(child.finished for child in self._children)

        if not self._control.wait_for(is_done, self._stage.condition.longest_deadline + _GRACE):
            raise RigError("a load generator did not finish after its last deadline")
        self._control.sleep(0)
        for worker, workload in self._closed_loop:
            played = worker.receive()
            self.scheduled[workload.name] += played["scored"]
            for problem in played["problems"]:
                self._control.note("locustfile", f"a task of {workload.name}'s locustfile raised: {problem}")
