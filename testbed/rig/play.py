"""Starts a stage's services, and plays a trial's load and faults on them."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from testbed.faults.occurrence import breaking_or_all
from testbed.rig.load.generators import HEAD_START, Generators
from testbed.rig.load.reflection import with_descriptors
from testbed.rig.load.setup import run_setup
from testbed.rig.load.workers import Origin, Workers
from testbed.rig.network.resolver import ADDRESS
from testbed.rig.stage import Stage
from testbed.rig.timeline import Timeline
from testbed.rig.writes import Writes
from testbed.wire.load import Saved
from testbed.wire.trials import Trial

_LEAD_IN = 1.0


def start_system(stage: Stage, workers: Callable[[], Workers]) -> Saved:
    """Returns when every service is ready and `setup` has run, with what that saved."""
    system, network = stage.system, stage.network
    stage.services.start()
    stage.storage.settle()
    if not system.setup:
        return {}
    stage.control.phase("setup")
    network.links.shape(shaped=False)
    emulated = any(image.emulated for image in system.images.values())
    steps = (system.setup, system.sites, system.sites_named)
    saved = run_setup(workers(), stage.control, *steps, partial(_origin_for, stage), emulated=emulated)
    network.links.shape(shaped=True)
    return saved


def _origin_for(stage: Stage, name: str, site: str | None) -> Origin:
    """With no site, from beside the service."""
    service = stage.network.resolver.find(name, site or "")
    assert service is not None
    sender = stage.network.load_hosts.get(site or "", service)
    return Origin(sender.namespace.descriptor, {name: service.address}, None, stage.authority)


def _lead_in(stage: Stage, trial: Trial) -> float:
    """A quiet time before the first request, which shows the calls that services make of their own accord."""
    names_a_standby = any(rule.service for load in trial.loads for rule in load.fallback)
    return _LEAD_IN if stage.system.may_make_calls and (trial.faults or names_a_standby) else 0


def play(made: ExitStack, stage: Stage, trial: Trial, workers: Workers) -> None:
    control, network = stage.control, stage.network
    origins = {
        site: Origin(
            host.namespace.descriptor, network.resolver.addresses_for(site), ADDRESS, stage.authority
        )
        for site, host in network.load_hosts.items()
    }
    generators = made.enter_context(
        Generators(
            workers,
            control,
            trial.workloads,
            origins,
            name=trial.name,
            warmup=trial.warmup,
            duration=trial.duration,
        )
    )
    # Before the services start, so that reading the workloads does not lengthen their start-up.
    generators.prepare()
    saved = start_system(stage, lambda: workers)
    saved = with_descriptors(workers, control, trial.workloads, saved, partial(_origin_for, stage, site=None))
    writes = Writes(control, stage.system, network, trial.loads, stage.authority)
    zero = control.now() + max(HEAD_START, _lead_in(stage, trial)) + trial.warmup
    scheduled = dict(generators.scheduled)
    control.emit({"type": "timeline", "t": zero, "scheduled": scheduled})
    network.links.restart_traces(zero)
    writes.follow(zero, breaking_or_all(trial.faults))
    generators.begin(zero, saved)
    if trial.warmup:
        control.phase("warmup")
    control.sleep_until(zero - 0.02)
    stage.sample()
    control.sleep_until(zero)
    control.phase("load")
    timeline = made.enter_context(Timeline(stage, trial, zero))
    timeline.play()
    control.sleep_until(zero + trial.duration)
    control.phase("draining")
    generators.drain()
    if dict(generators.scheduled) != scheduled:  # A closed loop's count is known only now.
        control.emit({"type": "timeline", "t": zero, "scheduled": dict(generators.scheduled)})
    timeline.finish()
    writes.finish()
    stage.sample()
