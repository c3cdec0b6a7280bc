"""Where a sweep's runs are played."""

import secrets
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol

from testbed.controller.interrupts import on_interrupt, raise_interrupt
from testbed.controller.session import Observer
from testbed.experiments.room import MOST_JOBS
from testbed.experiments.sweep.company import Company
from testbed.experiments.sweep.task import Task, play


class Runner(Protocol):
    def has_room(self) -> bool: ...

    def start(self, task: Task, out: Path) -> None: ...

    def finished(self, stop: Callable[[], None]) -> list[Path]:
        """Waits a while, and gives the folders of the runs that have ended. Calls `stop` on a Ctrl-C."""

    def close(self) -> None:
        """Stops the runs that have not."""


class Local:
    """Plays in this process, as `testbed run` does."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._next: tuple[Task, Path] | None = None

    def has_room(self) -> bool:
        return self._next is None

    def start(self, task: Task, out: Path) -> None:
        self._next = task, out

    def finished(self, stop: Callable[[], None]) -> list[Path]:
        if self._next is None:
            return []
        (task, out), self._next = self._next, None
        try:
            with on_interrupt(raise_interrupt):  # The wait for the lock, or a build, cannot be asked to stop.
                play(task, out, Observer(self._say, interrupted=stop))
        except KeyboardInterrupt:
            stop()
        return [out]

    def close(self) -> None:
        self._next = None


class SideBySide:
    """Plays as many at once as this host can vouch for."""

    def __init__(self, jobs: int | None) -> None:
        self._company, self._party = Company(jobs), secrets.token_hex(4)
        self._pool = ThreadPoolExecutor(MOST_JOBS)
        self._running: dict[Future[None], Path] = {}
        self._is_closed = False

    def has_room(self) -> bool:
        return self._company.has_room()

    def start(self, task: Task, out: Path) -> None:
        shared = task.model_copy(update={"party": self._party})
        self._running[self._pool.submit(self._company.admit(out), shared, lambda: self._is_closed)] = out

    def finished(self, stop: Callable[[], None]) -> list[Path]:
        for ended in wait(self._running, 0.25, FIRST_COMPLETED).done:
            ended.result()
            return [self._running.pop(ended)]
        return []

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown()
