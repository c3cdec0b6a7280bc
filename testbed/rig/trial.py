"""One trial, from the foundation and back to it. Every way out goes through `end`."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.errors import RigError
from testbed.history.events import EndEvent
from testbed.rig.control import Control, Interrupted
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.rig.faults import rehearse
from testbed.rig.files.isolation import Files
from testbed.rig.foundation import Foundation
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.on_demand import OnDemand
from testbed.rig.owner import made_by
from testbed.rig.play import play, start_system
from testbed.rig.stage import Stage, build_stage
from testbed.wire.load import Saved
from testbed.wire.orders import ERRORS, Failure, Written
from testbed.wire.trials import Trial


class RunningTrial:
    def __init__(self, control: Control, foundation: Foundation, trial: Trial) -> None:
        self._control, self._foundation, self._trial = control, foundation, trial
        self._tag = foundation.next_trial_tag()
        self._made = ExitStack()
        self._files: Files | None = None
        self._on_demand: OnDemand | None = None
        self._error: Exception | None = None

    def play(self) -> None:
        with self._noting_failure():
            workers = self._foundation.workers  # First, so that it imports while the stage is built.
            play(self._made, self._build(), self._trial, workers)

    def hold(self) -> Saved:
        with self._noting_failure():
            stage = self._build()
            saved = start_system(stage, lambda: self._foundation.workers)
            stage.network.links.restart_traces(self._control.now())
            self._on_demand = self._made.enter_context(OnDemand(stage))
            return saved

    @property
    def on_demand(self) -> OnDemand:
        if self._on_demand is None:
            raise RigError("no system is being held")
        return self._on_demand

    @property
    def has_failed_awaiting_orders(self) -> bool:
        return self._on_demand is not None and self._control.stopped

    def _build(self) -> Stage:
        control, foundation, trial = self._control, self._foundation, self._trial
        control.phase("starting")
        control.sleep(0)
        scratch = scratch_root() / self._tag
        scratch.mkdir(mode=0o711)
        self._files = Files(scratch, foundation.areas, trial.own_files, foundation.holders.engine_sees)
        self._files.doubt_if_changed(control, foundation.files_left)
        self._files.begin(writes_through=trial.writes_through)
        stage = build_stage(self._made, control, foundation, trial, self._tag, self._files)
        rehearse(stage, trial.faults)
        return stage

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._error = error
            raise

    def end(self, keep_bytes: int) -> Written:
        """Removes all that the trial made, and writes its last event."""
        control, written = self._control, Written()
        ending = _ending(self._error or (control.reason if self.has_failed_awaiting_orders else None))
        control.phase("stopping")
        control.stop(Interrupted())
        try:
            with ExitStack() as last:
                last.callback(remove_leftovers, self._foundation.api, made_by(self._tag))
                self._made.close()
                if self._files is not None:
                    written = self._files.written(control, keep_bytes)
                    self._foundation.files_left |= dict.fromkeys(written.left)
        except Exception as error:
            if ending["status"] != "broken":
                ending = _ending(RigError(f"while cleaning up: {failure_of(error).detail}"))
        ending["t"] = control.now()
        control.finish(ending)
        return written


def failure_of(error: Exception) -> Failure:
    if isinstance(error, ENGINE_ERRORS):
        return Failure(blame="rig", detail=explain(error))
    for blame, kind in ERRORS.items():
        if isinstance(error, kind):
            return Failure(blame=blame, detail=str(error))
    if isinstance(error, OSError | Interrupted):
        return Failure(blame="rig", detail=str(error) or "the rig was told to stop")
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Failure(blame="rig", detail=f"{error!r}, at {place.filename}:{place.lineno}")


def _ending(error: Exception | None) -> EndEvent:
    if error is None or isinstance(error, Interrupted):
        return EndEvent(type="end", t=0, status="complete" if error is None else "interrupted")
    failure = failure_of(error)
    is_theirs = failure.blame == "system"
    return EndEvent(type="end", t=0, status="start_failed" if is_theirs else "broken", detail=failure.detail)
