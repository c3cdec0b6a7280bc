"""The load generators: as few Locust processes as can keep the schedule, each sending from many sites."""

import math
import os
import threading
from collections import Counter
from typing import Self, cast

from testbed.errors import RigError
from testbed.rig.child import Child
from testbed.rig.control import Control
from testbed.rig.load.workers import Origin, Workers, namespaces_of
from testbed.spec.urls import transport_of
from testbed.wire.load import Begin, HandedOver, HandOver, Played, Prepare, Ready, Role, Saved
from testbed.workload.workload import Share, Workload

Worker = Child[Prepare | Begin | HandOver, Ready | HandedOver | Played]

HEAD_START = 0.05  # Between `begin` and the first request, for every worker to hear the starting time.

_GRACE = 30
_PRIORITY = -10
_MOST_WORKERS = 8
# Requests a second that leave one worker most of a slow core to spare.
_EASY_RATE = {"new": 1000, "reuse": 2500}
_DEARER = {"grpc": 10}  # Times an HTTP request.
_WORTH_ADDING = 3  # Seconds of the schedule that are still to come.


def workers_needed(workloads: list[Workload], most: int) -> int:
    """By the busiest second. Polls, streams and TLS cost more, which a worker reports when it happens."""
    need: Counter[int] = Counter()
    for workload in workloads:
        steps = sum(_DEARER.get(transport_of(step.url), 1) for step in workload.load.as_steps())
        cost = steps * max(_EASY_RATE.values()) / _EASY_RATE[workload.load.connection]
        seconds = Counter(map(math.floor, workload.warmup.times + workload.scored.times))
        need.update({second: math.ceil(requests * cost) for second, requests in seconds.items()})
    return max(1, min(most, math.ceil(max(need.values(), default=0) / max(_EASY_RATE.values()))))


class Generators:
    """One trial's workers. Leaving the context ends them at once."""

    def __init__(
        self,
        workers: Workers,
        control: Control,
        workloads: list[Workload],
        origins: dict[str, Origin],
        *,
        name: str,
        warmup: float,
        duration: float,
        most: int = _MOST_WORKERS,
    ) -> None:
        """`origins` has one for the site of each workload. `most` workers share the open-loop ones."""
        self._workers, self._control, self._workloads, self._origins = workers, control, workloads, origins
        self._name, self._warmup, self._duration = name, warmup, duration
        self._open_loop = [workload for workload in workloads if workload.load.locustfile is None]
        self._children: list[Worker] = []
        self._sharing: list[Worker] = []  # Those that play the open-loop workloads between them.
        self._closed_loop: list[tuple[Worker, Workload]] = []
        self._adding = threading.Lock()
        self._is_closed = False
        self._most = min(most, len(os.sched_getaffinity(0)))
        self.scheduled: Counter[str] = Counter()
        for workload in workloads:
            self.scheduled[workload.name] += workload.scheduled

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        for child in list(self._children):  # With any that `_relieve` is waiting for.
            child.close()
        with self._adding:  # So that nothing of this trial happens in the next.
            pass

    def _start(self, role: Role, workloads: list[Workload]) -> Worker:
        def consume(line: bytes) -> bool:
            if line.startswith(b'{"type":"request"'):
                self._control.emit_line(line)
            elif line.startswith(b'{"type":"busy"'):
                self._control.spawn(lambda: self._relieve(child))
            else:
                return False
            return True

        origins = {workload.site: self._origins[workload.site] for workload in workloads}
        namespaces = namespaces_of(origins.values())
        process = self._workers.fork(self._control, role, namespaces)
        child = Worker(self._control, "load generator", process, priority=_PRIORITY, consume=consume)
        self._children.append(child)
        if self._is_closed:  # The trial ended while it was being forked.
            child.close()
        child.send(
            Prepare(
                workloads=[workload.model_dump_json() for workload in workloads],
                sites={site: origin.as_site(namespaces) for site, origin in origins.items()},
                trial=self._name,
                warmup=self._warmup,
                duration=self._duration,
            )
        )
        return child

    def prepare(self) -> None:
        """Starts the workers, and waits until they are ready to send."""
        needed = workers_needed(self._open_loop, self._most) if self._open_loop else 0
        self._sharing = [self._start(Role.OPEN_LOOP, self._open_loop) for _ in range(needed)]
        for workload in self._workloads:
            if workload.load.locustfile is not None:
                self._closed_loop.append((self._start(Role.LOCUSTFILE, [workload]), workload))
        for child in self._children:
            child.receive()

    def begin(self, zero: float, saved: Saved) -> None:
        """`zero` is on the control's clock. The warm-up comes before it."""
        self._zero, self._saved = zero, saved
        for offset, worker in enumerate(sharing := list(self._sharing)):
            self._begin(worker, Share(offset, len(sharing)))
        for worker, _ in self._closed_loop:
            worker.send(Begin(zero=self._control.origin + zero, saved={}, share=Share()))

    def _begin(self, worker: Worker, share: Share) -> None:
        worker.send(Begin(zero=self._control.origin + self._zero, saved=self._saved, share=share))

    def _relieve(self, busy: Worker) -> None:
        if not self._adding.acquire(blocking=False):
            return
        try:
            is_late = self._control.now() > self._zero + self._duration - _WORTH_ADDING
            if not (len(self._sharing) >= self._most or is_late or self._is_closed or self._control.stopped):
                self._add_worker(busy)
        except RigError:
            if not self._is_closed:
                raise
        finally:
            self._adding.release()

    def _add_worker(self, busy: Worker) -> None:
        """It takes half of the busy one's coming requests."""
        added = self._start(Role.OPEN_LOOP, self._open_loop)
        added.receive()
        try:
            share = cast(HandedOver, busy.ask("hand over"))["share"]
        except RigError:  # It has finished meanwhile. Had it crashed, its reader would say so.
            added.close()
            return
        self._sharing.append(added)
        self._begin(added, share)
        self._control.note("generator", "the load generator was busy, so it was given more processes")

    def drain(self) -> None:
        """Waits until the last request has been recorded."""
        longest = max((workload.load.deadline for workload in self._workloads), default=0)
        deadline = self._control.now() + longest + _GRACE
        for child in self._children:  # An added one joins the list before it is given any request.
            if not child.wait(deadline - self._control.now()):
                raise RigError("a load generator did not finish after its last deadline")
        for worker, workload in self._closed_loop:
            played = cast(Played, worker.receive())
            self.scheduled[workload.name] += played["scored"]
            for problem in played["problems"]:
                self._control.note("locustfile", f"a task of {workload.name}'s locustfile raised: {problem}")
