"""Plays one condition's load and faults on a stage."""

from typing import Any

from testbed.history.events import PhaseEvent
from testbed.rig.control import Control
from testbed.rig.load.generators import HEAD_START, Generators
from testbed.rig.load.workers import Origin
from testbed.rig.network.resolver import ADDRESS
from testbed.rig.stage import Stage
from testbed.rig.timeline import Timeline


def play(stage: Stage) -> None:
    control, condition = stage.control, stage.condition
    origins = {
        site: Origin(host.namespace.descriptor, stage.resolver.addresses_for(site), ADDRESS)
        for site, host in stage.load_hosts.items()
    }
    generators = stage.enter_context(
        Generators(
            stage.workers,
            control,
            stage.job.workloads,
            origins,
            name=condition.name,
            warmup=condition.warmup,
            duration=condition.duration,
        )
    )
    # Before the services start, so that reading the workloads does not lengthen their start-up.
    generators.prepare()
    stage.start_services()
    saved = {}
    if condition.setup:
        _phase(control, "setup")
        saved = stage.run_setup()
    zero = control.now() + HEAD_START + condition.warmup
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
