"""Plays one condition's load and faults on a stage."""

from typing import Any

from testbed.history.events import PhaseEvent
from testbed.rig.control import Control
from testbed.rig.generators import Generators
from testbed.rig.setup import run_setup
from testbed.rig.stage import Stage
from testbed.rig.timeline import Timeline

_HEAD_START = 0.2  # For every generator to hear the starting time before it comes.


def play(stage: Stage) -> None:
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
