"""Plays a sweep's runs side by side on one host, each in a process of its own."""

import json
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from testbed.experiments.room import CROWDING, Room
from testbed.experiments.sweep.task import Task
from testbed.experiments.sweep.task_process import play_in_child

_BUSIEST = 0.5  # Lower than for an exploration, since it is a sweep's numbers that are wanted.
_HEAD = 2**18  # Of a history, in which its load has begun.


@dataclass(eq=False)
class _Run:
    out: Path
    lane: int
    began: float
    is_under_load: bool = False
    had_company: bool = False

    def is_starting(self) -> bool:
        for path in () if self.is_under_load else self.out.glob("*/history.jsonl"):
            with suppress(OSError), path.open("rb") as history:
                self.is_under_load |= b'"type":"timeline"' in history.read(_HEAD)
        return not self.is_under_load


class Company:
    """Any thread may call it."""

    def __init__(self, jobs: int | None) -> None:
        self._room, self._lock = Room(jobs, busiest=_BUSIEST), threading.RLock()
        self._runs: list[_Run] = []
        self._has_started_one = False

    def has_room(self) -> bool:
        with self._lock:
            starting = sum(run.is_starting() for run in self._runs)
            self._has_started_one |= starting < len(self._runs)
            # The first may build images and measure the host.
            is_first = bool(self._runs) and not self._has_started_one
            return self._room.admits(len(self._runs), starting) and not is_first

    def admit(self, out: Path) -> Callable[[Task, Callable[[], bool]], None]:
        """Takes a place at once. What it gives plays the run there, unless it is told to stop."""
        with self._lock:
            lane = next(n for n in count() if all(run.lane != n for run in self._runs))
            self._runs.append(run := _Run(out, lane, time.monotonic()))
            for each in self._runs:
                each.had_company |= len(self._runs) > 1
        return lambda task, should_stop: self._play(run, task, should_stop)

    def play_when_there_is_room(self, task: Task, out: Path, should_stop: Callable[[], bool]) -> None:
        while not should_stop():
            with self._lock:
                play = self.admit(out) if self.has_room() else None
            if play is not None:
                play(task, should_stop)
                return
            time.sleep(0.2)

    def _play(self, run: _Run, task: Task, should_stop: Callable[[], bool]) -> None:
        try:
            play_in_child(task.model_copy(update={"lane": run.lane}), run.out, should_stop)
            doubts = _doubts_of(run.out)
            with self._lock:
                self._room.hear(doubts, run.began, len(self._runs))
            if task.party and run.had_company and CROWDING & doubts and not should_stop():
                shutil.rmtree(run.out)
                play_in_child(task.model_copy(update={"party": None}), run.out, should_stop)
        finally:
            with self._lock:
                self._runs.remove(run)


def _doubts_of(out: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return {doubt["kind"] for doubt in json.loads((out / "result.json").read_bytes())["doubts"]}
    return set()
