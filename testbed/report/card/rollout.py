"""The rollout recommendation. An emulated run is lab evidence, which supports a pilot at most."""

from typing import Literal, NamedTuple

from testbed.plan import STRESSED, Condition
from testbed.report.saved_run import SavedRun
from testbed.report.words import because, tested_nothing

EVIDENCE = "lab only"
RULE = (
    "Pilot only: the run is trusted, it has gates under stress and passed them all, at least half of the"
    " stressed requests succeeded, and no acknowledged write was lost. Not ready: the run failed, or missed"
    " one of the last two. Otherwise there is no recommendation."
    " Anything beyond a pilot takes field evidence."
)
_LEAST_SUCCESS = 0.5


class Rollout(NamedTuple):
    advice: Literal["not ready", "pilot only", "no recommendation"]
    reason: str


def is_stressful(condition: Condition) -> bool:
    return bool(
        condition.faults
        or any(site.hardware for site in condition.sites.values())
        or any(link.label != "unshaped" for link in condition.links.values())
        or any(load.perturb for load in condition.loads)
    )


def rollout(run: SavedRun) -> Rollout:
    result = run.result
    if result.verdict != "pass":
        return Rollout("not ready" if result.verdict == "fail" else "no recommendation", because(result))
    stressed = result.conditions.get(STRESSED)
    if stressed is None:
        return Rollout("no recommendation", "the stressed condition was not played")
    if stressed.metrics.get("lost_writes") or stressed.at_least.get("lost_writes"):
        return Rollout("not ready", "it lost writes that it had acknowledged")
    if (stressed.metrics["success_rate"] or 0) < _LEAST_SUCCESS:
        if stressed.emulated:
            return Rollout("no recommendation", "most requests failed, which may be the emulator's slowness")
        return Rollout("not ready", "fewer than half of its requests succeeded under stress")
    if not any(gate.condition == STRESSED for gate in result.gates):
        return Rollout("no recommendation", "the scenario sets no gates, so nothing says what is good enough")
    if not is_stressful(run.plan.conditions[STRESSED]):
        return Rollout("no recommendation", "the scenario puts the system under no stress")
    if tested_nothing(stressed.faults):
        return Rollout("no recommendation", "none of its faults met any traffic, so they tested nothing")
    if run.never_answered:
        return Rollout("no recommendation", "its normal path never answered")
    unsure = sum(gate.warning is not None for gate in run.gates)
    return Rollout("pilot only", because(result) + f", {unsure} on too few requests" * bool(unsure))
