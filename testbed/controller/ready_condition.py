"""A condition as the rig is told it: a system, and a trial."""

from typing import NamedTuple

from testbed.faults.needs import Needs
from testbed.plan import Condition, Layout, Plan
from testbed.spec.ports import ports_in_use
from testbed.spec.traces import Trace
from testbed.wire.stand_ins import Script
from testbed.wire.trials import Image, System, Trial
from testbed.workload.workload import Workload


class ReadyCondition(NamedTuple):
    condition: Condition
    system: System
    trial: Trial

    def in_lane(self, lane: int) -> "ReadyCondition":
        return self._replace(system=self.system.model_copy(update={"lane": lane}))


def make_ready(
    plan: Plan,
    condition: Condition,
    images: dict[str, Image],
    workloads: list[Workload],
    traces: dict[str, Trace],
    scripts: dict[str, Script],
    *,
    is_remote: bool,
) -> ReadyCondition:
    names = {key: condition.copies.get(key, key) for key in condition.services}
    ports = {name: ports_in_use(condition.services, condition.loads, name) for name in set(names.values())}
    system = System(
        **{part: getattr(condition, part) for part in Layout.model_fields},
        folder=plan.folder,
        images=images,
        ports={key: ports[name] for key, name in names.items()},
        scripts=scripts,
        is_remote=is_remote,
    )
    trial = Trial(
        name=condition.name,
        seed=plan.seed,
        loads=condition.loads,
        workloads=workloads,
        faults=condition.faults,
        traces=traces,
        warmup=condition.warmup,
        duration=condition.duration,
        needs=Needs.union(fault.spec.needs() for fault in condition.faults),
    )
    return ReadyCondition(condition, system, trial)
