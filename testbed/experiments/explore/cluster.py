"""Plays trials on Dask workers. Each keeps a bench, to which short tasks bring trials and fetch rulings."""

import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from testbed.errors import InputError, RigError
from testbed.experiments.dask_client import DaskClient, own_version, require_version
from testbed.experiments.explore.bench import Bench, Finished
from testbed.experiments.explore.subject import Subject, fingerprint_of
from testbed.experiments.explore.trials import Trial

_VISIT = 0.3  # Seconds that a task waits for news.
_ABANDONED_AFTER = 10.0
_BETWEEN_LOOKS = 1.0


class _Order(NamedTuple):
    """What a worker needs to set up its bench."""

    key: str
    version: str
    subject: Subject
    fingerprint: str
    jobs: int | None


class _Tenant:
    """A bench on a worker, with a thread of its own. It closes when no task has come for a while."""

    def __init__(self, order: _Order, scratch: Path) -> None:
        self.trials: SimpleQueue[Trial] = SimpleQueue()
        self.finished: SimpleQueue[Finished] = SimpleQueue()
        self.has_room, self.last_visit = False, time.monotonic()
        self.news = threading.Event()
        self.ended: Future[None] = Future()
        threading.Thread(target=self._serve, args=[order, scratch], daemon=True).start()

    def _serve(self, order: _Order, scratch: Path) -> None:
        try:
            require_version(order.version)
            if fingerprint_of(plan := order.subject.plan()) != order.fingerprint:
                raise InputError(f"{order.subject.scenario}, its data, or a variable is not as it is here")
            with closing(Bench(order.subject, plan, scratch, order.jobs, lambda line: None)) as bench:
                while time.monotonic() - self.last_visit < _ABANDONED_AFTER:
                    self._tend(bench)
            self.ended.set_result(None)
        except Exception as error:
            self.ended.set_exception(error)

    def _tend(self, bench: Bench) -> None:
        for trial in _drained(self.trials):
            bench.start(trial)
        for one in bench.finished(0.05):
            self.finished.put(one)
        self.has_room = bench.has_room() and self.trials.empty()
        if not self.finished.empty():
            self.news.set()


_TENANTS: dict[tuple[str, str], _Tenant] = {}  # By exploration and worker, as workers may share a process.


def _drained(queue: SimpleQueue[Any]) -> list[Any]:
    items = []
    with suppress(Empty):
        while True:
            items.append(queue.get_nowait())
    return items


def visit(order: _Order, trials: list[Trial]) -> tuple[bool, list[Finished]] | None:
    """Whether there is room, and the trials that have ended. None if its bench has closed meanwhile."""
    from distributed import get_worker

    worker = get_worker()
    if (key := (order.key, worker.address)) not in _TENANTS:
        _TENANTS[key] = _Tenant(order, Path(worker.local_directory, f"testbed-{order.key}"))
    tenant = _TENANTS[key]
    if tenant.ended.done():
        del _TENANTS[key]
        if (error := tenant.ended.exception()) is None:
            return None
        kind = InputError if isinstance(error, InputError) else RigError
        raise kind(f"on the worker at {socket.gethostname()}: {error}")
    tenant.last_visit = time.monotonic()
    for trial in trials:
        tenant.trials.put(trial)
    tenant.news.wait(_VISIT)
    tenant.news.clear()
    return tenant.has_room and tenant.trials.empty(), _drained(tenant.finished)


def leave(key: str) -> None:
    for own in [own for own in _TENANTS if own[0] == key]:
        _TENANTS.pop(own).last_visit = -_ABANDONED_AFTER


@dataclass
class _Worker:
    visit: Any = None  # The task that is under way.
    has_room: bool = False
    unsent: list[Trial] = field(default_factory=list)
    playing: dict[int, Trial] = field(default_factory=dict)


class Cluster:
    """A lost worker's trials are played again on the others."""

    def __init__(
        self, address: str, subject: Subject, fingerprint: str, jobs: int | None, say: Callable[[str], None]
    ) -> None:
        self._dask = DaskClient(address, say)
        self._order = _Order(secrets.token_hex(4), own_version(), subject, fingerprint, jobs)
        self._workers: dict[str, _Worker] = {}
        self._orphans: list[Trial] = []
        self._looked = -_BETWEEN_LOOKS

    def has_room(self) -> bool:
        return not self._orphans and any(worker.has_room for worker in self._workers.values())

    def start(self, trial: Trial) -> None:
        worker = min((w for w in self._workers.values() if w.has_room), key=lambda w: len(w.playing))
        worker.has_room, worker.playing[trial.number] = False, trial
        worker.unsent.append(trial)

    def finished(self, seconds: float) -> list[Finished]:
        self._look()
        while self._orphans and any(worker.has_room for worker in self._workers.values()):
            self.start(self._orphans.pop(0))
        for address, worker in self._workers.items():
            if worker.visit is None:
                trials, worker.unsent = worker.unsent, []
                worker.visit = self._dask.submit(visit, self._order, trials, workers=[address], retries=0)
        time.sleep(min(seconds, 0.05))
        return [one for worker in self._workers.values() if worker.visit.done() for one in self._hear(worker)]

    def _look(self) -> None:
        if time.monotonic() - self._looked < _BETWEEN_LOOKS:
            return
        present, self._looked = self._dask.workers(), time.monotonic()
        for address in self._workers.keys() - present:
            self._orphans += self._workers.pop(address).playing.values()
        self._workers = {address: self._workers.get(address) or _Worker() for address in present}

    def _hear(self, worker: _Worker) -> list[Finished]:
        task, worker.visit = worker.visit, None
        try:
            answer = task.result(timeout=2)
        except (InputError, RigError):
            raise
        except Exception:  # Dask has many ways to say that a worker is gone.
            answer = None
        if answer is None:
            self._orphans += worker.playing.values()
            worker.has_room, worker.playing, worker.unsent = False, {}, []
            return []
        worker.has_room = answer[0] and not worker.unsent
        return [one for one in answer[1] if worker.playing.pop(one.trial.number, None)]

    def close(self) -> None:
        with suppress(Exception):  # A bench that hears nothing closes by itself.
            for worker in self._workers.values():
                if worker.visit is not None:
                    with suppress(Exception):
                        worker.visit.result(timeout=1)
            self._dask.client.run(leave, self._order.key, callback_timeout=5)
        self._dask.close()
