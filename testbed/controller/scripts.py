"""Reads what the stand-ins answer from."""

from functools import cache
from pathlib import Path

from testbed.errors import InputError
from testbed.plan import Plan
from testbed.wire.stand_ins import Script
from testbed.workload.known_answers import known_answers
from testbed.workload.prepare import prepare_workloads
from testbed.workload.recordings import read_recording
from testbed.workload.workload import Workload


def read_scripts(plan: Plan, workloads: dict[str, list[Workload]]) -> dict[str, dict[str, Script]]:
    """By condition, and then by the scenario's name for the service. A held system has no `workloads`."""

    @cache
    def answers(accuracy: float) -> dict[str, str]:
        played = [workloads[name] or prepare_workloads(c, plan.seed) for name, c in plan.conditions.items()]
        return known_answers((workload for each in played for workload in each), accuracy, plan.seed)

    recorded = cache(read_recording)
    scripts: dict[str, dict[str, Script]] = {name: {} for name in plan.conditions}
    for condition in plan.conditions.values():
        for key, service in condition.services.items():
            name = condition.copies.get(key, key)
            if service.recording is not None:
                exchanges = recorded(Path(service.recording))
                scripts[condition.name][name] = {"exchanges": exchanges, "ignore": service.ignore or []}
            elif service.accuracy is not None:
                if not answers(service.accuracy):
                    raise InputError(
                        f"services.{name}.accuracy: needs a load that sends questions in text, from a "
                        "dataset with `expected` answers"
                    )
                scripts[condition.name][name] = {"answers": answers(service.accuracy)}
    return scripts
