"""Plays trials side by side on this host, each on a rig that stays up from one to the next."""

import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Protocol

from testbed.controller.launcher import Rig
from testbed.errors import RigError
from testbed.experiments.explore.player import Player
from testbed.experiments.explore.subject import Subject
from testbed.experiments.explore.trials import Ruling, Trial
from testbed.experiments.room import MOST_JOBS, Room, own_cores
from testbed.plan import Plan
from testbed.rig.engine import ENGINE_ERRORS, explain

_BUSIEST, _ASSURED = 0.85, 4
# A host that is busy with other work can still vouch for as many as need this share of it.
_OWN_SHARE, _RIGS_OWN = 0.6, 0.06
_MOST_BREAKDOWNS = 3  # In a row.


class Finished(NamedTuple):
    trial: Trial
    ruling: Ruling
    run: bytes | None  # Its folder, zipped, if it may be wanted as evidence.


class Players(Protocol):
    def has_room(self) -> bool: ...

    def start(self, trial: Trial) -> None: ...

    def finished(self, seconds: float) -> list[Finished]:
        """Waits up to so long for a trial to end, or for room."""

    def close(self) -> None:
        """Stops the trials that have not."""


@dataclass
class _Lane:
    number: int
    rig: Rig | None = None
    playing: Future[Finished] | None = None
    began: float = 0
    is_starting: bool = False


class Bench:
    def __init__(
        self, subject: Subject, plan: Plan, scratch: Path, jobs: int | None, say: Callable[[str], None]
    ) -> None:
        """It builds and calibrates first. `scratch` holds the trials that are being played."""
        self._scratch, self._player = scratch, Player(subject, plan, say)
        self._pool = ThreadPoolExecutor(MOST_JOBS)
        self._changed, self._opening = threading.Event(), threading.Lock()
        self._is_closed, self._breakdowns = False, 0
        self._rigs = ExitStack()
        self._cores_used: list[float] = []
        shutil.rmtree(scratch, ignore_errors=True)
        with ExitStack() as unless_prepared:
            unless_prepared.enter_context(self._player.preparation)
            try:
                self._lanes = [_Lane(0, self._player.prepare())]
            except ENGINE_ERRORS as error:
                raise RigError(explain(error)) from error
            self._rigs = unless_prepared.pop_all()
        self._room = Room(jobs, busiest=_BUSIEST, assured=_ASSURED)

    @property
    def _busy(self) -> list[_Lane]:
        return [lane for lane in self._lanes if lane.playing is not None]

    def has_room(self) -> bool:
        return self._room.admits(len(self._busy), sum(lane.is_starting for lane in self._busy))

    def start(self, trial: Trial) -> None:
        if (lane := next((lane for lane in self._lanes if lane.playing is None), None)) is None:
            self._lanes.append(lane := _Lane(len(self._lanes)))
        lane.began, lane.is_starting = time.monotonic(), True
        lane.playing = self._pool.submit(self._play, trial, lane)
        lane.playing.add_done_callback(lambda _: self._changed.set())

    def _play(self, trial: Trial, lane: _Lane) -> Finished:
        def on_load() -> None:
            lane.is_starting = False
            self._changed.set()

        if lane.rig is None:
            with self._opening:
                if self._is_closed:
                    raise RigError("the exploration was stopped")
                lane.rig = self._rigs.enter_context(self._player.preparation.another_rig())
            self._player.equip(lane.rig)
        out = self._scratch / str(trial.number)
        try:
            ruling = self._player.play(trial, lane.rig, lane.number, out, on_load)
            if not (ruling.broken and trial.purpose == "shrink"):
                return Finished(trial, ruling, None)
            archive = Path(shutil.make_archive(str(out), "zip", out))
            run = archive.read_bytes()
            archive.unlink()
            return Finished(trial, ruling, run)
        finally:
            shutil.rmtree(out, ignore_errors=True)

    def finished(self, seconds: float) -> list[Finished]:
        self._changed.wait(seconds)
        self._changed.clear()
        ended = []
        for lane in self._busy:
            assert lane.playing is not None
            if lane.playing.done():
                ended.append(one := lane.playing.result())
                self._room.hear(one.ruling.doubts, lane.began, len(self._busy))
                self._note_breakdown(lane, one.ruling.doubts.get("broken"))
                if one.ruling.played:  # Of any trial: a worker, or a resumed search, may play no quiet one.
                    self._cores_used.append(one.ruling.behaviour.cores + _RIGS_OWN)
                    self._room.assured = int(_OWN_SHARE * len(own_cores()) / fmean(self._cores_used))
                lane.playing = None
        return ended

    def _note_breakdown(self, lane: _Lane, breakdown: str | None) -> None:
        self._breakdowns = self._breakdowns + 1 if breakdown else 0
        if breakdown and lane.number and lane.rig is not None:
            lane.rig.stop()
            lane.rig = None
        elif breakdown:  # The first rig may hold what all need, such as qemu's registration.
            lane.rig = None
        if self._breakdowns >= _MOST_BREAKDOWNS:
            raise RigError(breakdown)

    def close(self) -> None:
        with self._opening:
            self._is_closed = True
        for lane in self._lanes:  # All at once, since each takes a while to tear down.
            if lane.rig is not None:
                lane.rig.stop()
        self._pool.shutdown()
        self._rigs.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
