"""One condition, from an empty host and back to one. Every path out goes through the teardown."""

import traceback
from typing import Any, cast

from testbed.errors import RigError, StartError
from testbed.history.events import EndEvent, PhaseEvent
from testbed.rig.control import Control, Interrupted
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.rig.generators import Generators
from testbed.rig.job import Job
from testbed.rig.setup import run_setup
from testbed.rig.stage import Stage
from testbed.rig.timeline import Timeline

_HEAD_START = 0.2  # For every generator to hear the starting time before it comes.


def play(control: Control, job: Job, tag: str) -> None:
    stage = Stage(control, job, tag)
    ending = {"status": "complete"}
    try:
        _phase(control, "starting")
        stage.build()
        _run_load(stage)
    except Exception as error:
        ending = _ending(error)
    try:
        _phase(control, "stopping")
        stage.close()
    except Exception as error:
        if ending["status"] != "broken":
            ending = {"status": "broken", "detail": f"while cleaning up: {_ending(error).get('detail')}"}
    control.emit(cast(EndEvent, {"type": "end", "t": control.now()} | ending))


def _run_load(stage: Stage) -> None:
    control, condition = stage.control, stage.condition
    generators = Generators(stage)
    # Before the services start, so that loading Locust does not lengthen their start-up.
    generators.prepare()
    stage.start_services()
    saved = {}
    if condition.setup:
        _phase(control, "setup")
        saved = run_setup(stage)
    zero = control.now() + _HEAD_START + condition.warmup
    scheduled = dict(generators.scheduled)
    control.emit({"type": "timeline", "t": zero, "scheduled": scheduled})
    stage.links.restart_traces(zero)
    generators.begin(zero, saved)
    if condition.warmup:
        _phase(control, "warmup")
    control.sleep_until(zero - 0.02)
    stage.sample()
    control.sleep_until(zero)
    _phase(control, "load")
    timeline = Timeline(stage, zero)
    timeline.play()
    control.sleep_until(zero + condition.duration)
    _phase(control, "draining")
    generators.drain()
    if dict(generators.scheduled) != scheduled:  # A closed loop's count is known only now.
        control.emit({"type": "timeline", "t": zero, "scheduled": dict(generators.scheduled)})
    timeline.finish()
    stage.sample()


def _phase(control: Control, phase: Any) -> None:
    control.emit(PhaseEvent(type="phase", t=control.now(), phase=phase))


def _ending(error: Exception) -> dict[str, str]:
    if isinstance(error, Interrupted):
        return {"status": "interrupted"}
    if isinstance(error, StartError):
        return {"status": "start_failed", "detail": str(error)}
    if isinstance(error, ENGINE_ERRORS):
        return {"status": "broken", "detail": explain(error)}
    if isinstance(error, RigError | OSError):
        return {"status": "broken", "detail": str(error)}
    place = traceback.extract_tb(error.__traceback__)[-1]
    return {"status": "broken", "detail": f"{error!r}, at {place.filename}:{place.lineno}"}
