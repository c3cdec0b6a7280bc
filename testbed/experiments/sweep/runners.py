"""Where a sweep's runs are played."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from testbed.experiments.sweep.task import Task, play


class Runner(Protocol):
    def has_room(self) -> bool: ...

    def start(self, task: Task, out: Path) -> None: ...

    def finished(self, should_stop: Callable[[], bool]) -> list[Path]:
        """Waits a while, and gives the folders of the runs that have ended."""

    def close(self) -> None:
        """Stops the runs that have not."""


class Local:
    def __init__(self) -> None:
        self._next: tuple[Task, Path] | None = None

    def has_room(self) -> bool:
        return self._next is None

    def start(self, task: Task, out: Path) -> None:
        self._next = task, out

    def finished(self, should_stop: Callable[[], bool]) -> list[Path]:
        if self._next is None:
            return []
        (task, out), self._next = self._next, None
        play(task, out, should_stop)
        return [out]

    def close(self) -> None:
        self._next = None
