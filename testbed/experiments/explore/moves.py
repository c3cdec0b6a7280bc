"""The faults that are in play: each kind, on each target, in each way that it or the scenario offers."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from testbed.errors import InputError
from testbed.experiments.explore.reach import Reach
from testbed.experiments.explore.trials import Route, Step
from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.kinds import KINDS
from testbed.faults.ranges import Ranges, Span, choices, placed
from testbed.hiding.finding import secrets_in
from testbed.hiding.secrets import Secrets
from testbed.plan import STRESSED, Plan
from testbed.scenario.drawing import playable, surroundings, targets
from testbed.scenario.exploring import Wish, read_wish
from testbed.spec.base import Problem
from testbed.spec.harder import Harder
from testbed.spec.topology import CLOUD, DEVICE

_ANY_TIME = {"at": 0, "for": "1s"}
_LONGEST_WAIT = 0.2  # Of a trial: a wait that a fault asks for, or a delay, must pass well before its end.


@dataclass(frozen=True, eq=False)
class Move:
    """A fault with all its choices made. Its strength and its times are still open."""

    name: str
    ranges: Ranges
    spec: FaultKind  # At some strength.
    place: int  # Among those of its kind and target. The first few differ the most.
    reach: frozenset[str]
    shuts_an_entry: bool
    has_strength: bool

    @property
    def cell(self) -> tuple[str, str]:
        return self.spec.fault, self.spec.target


class Moves:
    """It only grows, as trials show which ports are called."""

    def __init__(self, plan: Plan, has_toxiproxy: bool) -> None:
        self._condition, self._folder = plan.conditions[STRESSED], Path(plan.folder)
        self._keys, self._has_toxiproxy = plan.explore, has_toxiproxy
        self._wishes = [read_wish(entry) for entry in self._keys.faults or KINDS]
        self._secrets = Secrets.of_plan(plan)
        self._routes: set[Route] = set()
        self.reach = Reach(self._condition)
        self.by_name: dict[str, Move] = {}
        self.lacks_toxiproxy = False  # And some would have been in play with it.
        self._add_all()

    def __getitem__(self, step: Step) -> Move:
        return self.by_name[step.move]

    def learn(self, routes: Iterable[Route]) -> None:
        if new := set(routes) - self._routes:
            self._routes |= new
            self._add_all()

    @property
    def unmet(self) -> list[str]:
        """The kinds and targets that `explore` names, and of which nothing could be drawn."""
        drawn = {word for move in self.by_name.values() for word in move.cell}
        named = [str(wish.kind.word()) for wish in self._wishes if self._keys.faults]
        named += [name for wish in self._wishes for name in wish.targets or ()]
        return [word for word in dict.fromkeys(named + (self._keys.targets or [])) if word not in drawn]

    def spec_of(self, step: Step) -> FaultKind:
        move = self[step]
        return type(move.spec).from_typed(_ANY_TIME | self._keys_of(move, step.strength), self._folder)

    def entry(self, step: Step) -> dict[str, JsonValue]:
        """As a scenario's file has it: with no key that says what goes without saying, and no secret."""
        spec, keys = self.spec_of(step), self._keys_of(self[step], step.strength)

        def is_needed(key: str) -> bool:
            field = str(spec.field_name(key))
            is_default = getattr(spec, field) == type(spec).model_fields[field].default
            return key == spec.target_kind or spec.shape is not None or not is_default

        times: dict[str, JsonValue] = {"at": f"{step.at:g}s", "for": f"{step.lasts:g}s"}
        return times | {key: self._as_typed(value) for key, value in keys.items() if is_needed(key)}

    def _as_typed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._as_typed(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._as_typed, value))
        if isinstance(value, str):
            return self._secrets.hide_in_text(value.replace("$", "$$"))
        return int(value) if isinstance(value, float) and value.is_integer() else value

    @staticmethod
    def _keys_of(move: Move, strength: float) -> dict[str, JsonValue]:
        def place(key: str, span: Span) -> JsonValue:
            harder = move.spec.harder(key)
            return span.at(0.5 if harder is None else strength if harder is Harder.HIGHER else 1 - strength)

        return placed(move.ranges, place)

    def _add_all(self) -> None:
        around = self._surroundings()
        for wish in self._wishes:
            for target in wish.targets or targets(wish.kind, self._condition):
                if target in (self._keys.targets or [target]):
                    for ranges in self._ways(wish, target, around):
                        self._add(wish, target, ranges, around)

    def _surroundings(self) -> Surroundings:
        """As if each caller's environment had named what it was seen to call."""
        around = surroundings(self._condition)
        for number, route in enumerate(sorted(self._routes, key=repr)):
            url = f"{'http' if route.is_http else 'tcp'}://{route.service}:{route.port}"
            caller = around.services[route.caller]
            environment = caller.environment | {f"seen {number}": url}
            around.services[route.caller] = caller.model_copy(update={"environment": environment})
        return around

    def _ways(self, wish: Wish, target: str, around: Surroundings) -> Iterator[Ranges]:
        """One from each of the declared ways in turn."""
        declared = [_shortened(way, self._condition.duration) for way in wish.kind.ranges(target, around)]
        if wish.ranges is not None:
            ports = dict.fromkeys(way["port"] for way in declared if "port" in way)
            declared = [{"port": port, **wish.ranges} for port in ports] or [wish.ranges]
        ways = chain.from_iterable(zip_longest(*map(choices, declared)))
        fixed = {"fault": str(wish.kind.word()), wish.kind.target_kind: target}
        return ({**fixed, **way} for way in ways if way is not None)

    def _add(self, wish: Wish, target: str, ranges: Ranges, around: Surroundings) -> None:
        spans: list[str] = []

        def sketch(key: str, span: Span) -> JsonValue:
            spans.append(key)
            return f"{span.at(0)}..{span.at(1)}"

        shown = self._as_typed(placed(ranges, sketch))
        if wish.ranges is not None and (held := [n for text, n in secrets_in(shown) if "${" not in text]):
            raise InputError(
                f"explore.faults: give {held[0]} as a ${{VARIABLE}}, or a failure's file would hold it"
            )
        if (name := json.dumps(shown, separators=(",", ":"))) in self.by_name:
            return
        try:
            keys = placed(ranges, lambda _, span: span.at(1))
            spec = playable(wish.kind, _ANY_TIME | keys, around, self._folder)
        except Problem:
            return
        if not (wish.targets or self._is_of_the_field(spec, around)):
            return
        if spec.needs().toxiproxies and not self._has_toxiproxy:
            self.lacks_toxiproxy = True
            return
        alike = [move for move in self.by_name.values() if move.cell == (spec.fault, target)]
        if any(move.spec == spec and move.ranges.keys() != ranges.keys() for move in alike):
            return  # It only spells out what the other left to be filled in.
        self.by_name[name] = Move(
            name=name,
            ranges=ranges,
            spec=spec,
            place=len(alike),
            reach=self.reach.of(spec),
            shuts_an_entry=self.reach.shuts_an_entry(spec),
            has_strength=any(map(spec.harder, spans)),
        )

    def _is_of_the_field(self, spec: FaultKind, around: Surroundings) -> bool:
        """Whether it is in play though the scenario does not ask for it by name."""
        needs = spec.needs()
        if spec.target_kind == "service":
            # A proxy that answers the load in the system's place tests the load, and not the system.
            is_called = any(route.service == spec.target for route in self._routes)
            is_proxied = bool(needs.http_proxies or needs.toxiproxies)
            is_bypassed = is_proxied and spec.target in self.reach.entries and not is_called
            return not (is_bypassed or self._condition.is_job(self._condition.services_named(spec.target)[0]))
        if spec.target_kind == "site" and spec.target == CLOUD and not self._keys.targets:
            return False
        if spec.competes_for_resources and not self._keys.faults:
            return around.hardware(spec.target if spec.target_kind == "site" else DEVICE) is not None
        return True


def _shortened(ranges: Ranges, duration: float) -> Ranges:
    def within_a_trial(span: Span) -> Span:
        longest = duration * _LONGEST_WAIT
        return replace(span, high=max(span.low, min(span.high, int(longest) if span.whole else longest)))

    return {
        key: within_a_trial(offered) if isinstance(offered, Span) and offered.unit == "s" else offered
        for key, offered in ranges.items()
    }
