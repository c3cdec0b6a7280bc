"""The scenario that is explored, and how a trial or a failure's file departs from it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from testbed.errors import InputError
from testbed.experiments.sweep.fingerprint import digest
from testbed.plan import SEVERE, STRESSED, Plan
from testbed.scenario.profile_flag import anchored
from testbed.scenario.resolve import load_plan
from testbed.scenario.variables import Variables
from testbed.spec.gates import parse_gate
from testbed.spec.metrics import METRICS, Need


class Subject(BaseModel):
    """All that a player is told. It reads the files itself."""

    scenario: str
    profile: str | None = None
    seed: int | None = None
    settings: list[str] = []
    runtime: str = "docker"

    @classmethod
    def of(
        cls, scenario: Path, profile: str | None, seed: int | None, settings: Sequence[str], runtime: str
    ) -> Self:
        """Its paths do not depend on the working folder."""
        path, phrase = str(scenario.resolve()), profile and anchored(profile)
        return cls(scenario=path, profile=phrase, seed=seed, settings=list(settings), runtime=runtime)

    def plan(self) -> Plan:
        """Its own timeline is not played, and so need not fit in a `duration` that was set for the trials."""
        try:
            return self._plan_with(self.settings)
        except InputError:
            bare = self._plan_with([*self.settings, "timeline=[]", "expect=[]"]).conditions[STRESSED]
            whole = self._plan_with([each for each in self.settings if not each.startswith("duration=")])
        stressed = whole.conditions[STRESSED].model_copy(update={"duration": bare.duration})
        return whole.model_copy(update={"conditions": whole.conditions | {STRESSED: stressed}})

    def _plan_with(self, settings: list[str]) -> Plan:
        return load_plan(
            Path(self.scenario),
            profile=self.profile,
            seed=self.seed,
            settings=settings,
            as_processes=self.runtime == "process",
        )

    def plan_of_trial(self, whole: Plan, keys: dict[str, Any]) -> Plan:
        """`keys` are `trial_keys`. It is the plan that a file with them gives."""
        typed = Variables(whole.variables).substitute(keys)
        own = (f"{key}={json.dumps(typed[key])}" for key in typed)
        return self._plan_with([*self.settings, *steadying(whole), *own])


def fingerprint_of(plan: Plan) -> str:
    return digest(plan) + plan.explore.model_dump_json()


def steadying(plan: Plan) -> list[str]:
    """Settings that take out the outages which nobody drew, and which would leave no time to recover."""
    links = plan.conditions[STRESSED].links.values()
    return list(
        dict.fromkeys(f"links.{link.group}.intermittent=false" for link in links if link.intermittent)
    )


def trial_keys(
    plan: Plan, timeline: Sequence[object], duration: float, gates: Sequence[str]
) -> dict[str, Any]:
    """The top-level keys that take the place of the scenario's own."""
    compares = any(Need.REFERENCE in METRICS[parse_gate(gate).metric].needs for gate in gates)
    compares |= any(load.against == "reference" for load in plan.conditions[STRESSED].loads)
    keys = {"duration": f"{duration:g}s", "timeline": list(timeline), "expect": list(gates)}
    return keys | {"reference": compares} | ({"severe": None} if SEVERE in plan.conditions else {})
