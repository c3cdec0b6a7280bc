"""What a sweep was asked to do, and the cells that follow from it."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from pydantic import BaseModel

from testbed.errors import InputError
from testbed.experiments.sweep.search import Search
from testbed.plan import Plan
from testbed.scenario.profile_flag import anchored
from testbed.scenario.resolve import harder_in, load_plan
from testbed.spec.document import parse_document

MOST_CELLS = 500
PROFILE = "profile"

Cell = dict[str, str]  # A value for each key that varies, as typed.


class Spec(BaseModel):
    scenario: str
    axes: dict[str, list[str]] = {}
    search: Search | None = None
    settings: list[str] = []
    seed: int | None = None
    only: str | None = None
    runtime: str = "docker"

    def cells(self) -> list[Cell]:
        return [dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())]

    def probes(self, cell: Cell) -> list[Cell]:
        """What stands for a cell before it is played: itself, or both ends of its search."""
        search = self.search
        return (
            [cell | {search.key: search.text(end)} for end in (search.low, search.high)] if search else [cell]
        )

    def informed(self) -> "Spec":
        """With what the scenario knows of the key that is sought: its hard end, and if it takes fractions."""
        if (search := self.search) is None:
            return self
        probes = [self.probes(cell)[0] for cell in self.cells()]
        # Another key that varies may change what this one means, so every cell must agree.
        ways = {
            harder_in(
                Path(self.scenario), search.key, profile=probe.get(PROFILE), settings=self._settings(probe)
            )
            for probe in probes
        }
        harder = ways.pop() if len(ways) == 1 else None
        fraction = {search.key: search.text(min(search.low + 0.5, (search.low + search.high) / 2))}
        # A variable takes any text, so for a key that declares nothing, whole ends still ask for whole steps.
        whole = (search.whole and harder is None) or not all(
            self._loads(probe | fraction) for probe in probes
        )
        return self.model_copy(
            update={"search": search.model_copy(update={"harder": harder, "whole": whole})}
        )

    def _loads(self, cell: Cell) -> bool:
        try:
            self.plan(cell)
        except InputError:
            return False
        return True

    def why_one_at_a_time(self) -> str | None:
        """What runs that are side by side would share, without a doubt to show it."""
        for cell in self.cells():
            for condition in self.plan(self.probes(cell)[0]).conditions.values():
                for service in condition.services.values():
                    hardware = condition.sites[service.site].hardware
                    if service.external:
                        return "an `external` service"
                    if service.is_container and hardware and hardware.memory:
                        return "the cached files of containers whose memory is limited"
        return None

    def asks_the_same(self, other: "Spec") -> bool:
        """By the options alone. What was learnt of the key may differ between versions."""
        learnt = {"search": {"harder", "whole"}}
        return self.as_saved().model_dump_json(exclude=learnt) == other.as_saved().model_dump_json(
            exclude=learnt
        )

    def as_saved(self) -> "Spec":
        """A fixed value may be a secret that the shell put there. The fingerprint notices if it changes."""
        return self.model_copy(update={"settings": [setting.partition("=")[0] for setting in self.settings]})

    def _settings(self, cell: Cell) -> list[str]:
        return [*self.settings, *(f"{key}={value}" for key, value in cell.items() if key != PROFILE)]

    def plan(self, cell: Cell) -> Plan:
        return load_plan(
            Path(self.scenario),
            profile=cell.get(PROFILE),
            seed=self.seed,
            settings=self._settings(cell),
            as_processes=self.runtime == "process",
        ).only(self.only)


def describe(cell: Cell) -> str:
    return ", ".join(value if key == PROFILE else f"{key}={value}" for key, value in cell.items())


def parse_axes(
    profiles: Sequence[str], varied: Sequence[str], fixed: Sequence[str], sought: str | None
) -> dict[str, list[str]]:
    axes = {}
    if profiles:
        axes[PROFILE] = [anchored(profile) for profile in profiles]
    keys = [*axes, *(setting.partition("=")[0] for setting in fixed), *filter(None, [sought])]
    for text in varied:
        key, _, values = text.partition("=")
        if key == PROFILE:
            raise InputError("--vary profile: give --profile once for each, since a phrase holds commas")
        axes[key] = _values(values.strip(), key)
        keys.append(key)
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{twice[0]} is given twice; to try several values, write --vary {twice[0]}=A,B")
    for key, choices in axes.items():
        if len(set(choices)) < len(choices):
            raise InputError(f"{key} lists a value twice; to play one again, vary the seed: --vary seed=1,2")
    if (size := math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise InputError(f"{size:,} cells are above the limit of {MOST_CELLS}")
    if not axes and sought is None:
        raise InputError("say what to sweep: --profile PHRASE, --vary A.B=X,Y or --find A.B=LOW..HIGH")
    return axes


def _values(text: str, key: str) -> list[str]:
    is_list = text.startswith("[")
    values = (
        parse_document(text, f"--vary {key}").data if is_list else [part.strip() for part in text.split(",")]
    )
    if (
        not isinstance(values, list)
        or not values
        or any(v in (None, "") or isinstance(v, list | dict) for v in values)
    ):
        raise InputError(
            f"--vary {key}: write it as a.b=X,Y, or as 'a.b=[\"X, 1\", Y]' if values hold commas"
        )
    return [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
