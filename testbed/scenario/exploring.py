"""Reads a scenario's `explore` into ranges to draw from, and checks them."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue, ValidationError

from testbed.faults.base import FaultKind
from testbed.faults.kinds import KINDS
from testbed.faults.ranges import Ranges, Span, choices, placed
from testbed.plan import Condition
from testbed.scenario.drawing import targets
from testbed.spec.base import Problem
from testbed.spec.exploring import Exploring
from testbed.spec.messages import problems_of
from testbed.spec.quantities import parse_duration
from testbed.spec.suggest import unknown

_SPAN = re.compile(r"\s*(\d+(?:\.\d+)?) ?([A-Za-z%/]*)\s*\.\.\s*(\d+(?:\.\d+)?) ?([A-Za-z%/]*)\s*")
_MOST_CHOICES = 100


class Wish(NamedTuple):
    """An entry of `explore.faults`."""

    kind: type[FaultKind]
    targets: list[str] | None  # None: any.
    ranges: Ranges | None  # None: those that the kind declares.


def read_wish(entry: str | dict[str, JsonValue]) -> Wish:
    keys: dict[str, Any] = {"fault": entry} if isinstance(entry, str) else dict(entry)
    if (word := keys.pop("fault", None)) is None:
        raise Problem("the key 'fault' is missing")
    if (kind := KINDS.get(str(word))) is None:
        raise Problem(unknown("fault", str(word), KINDS), "fault")
    for key in keys.keys() & {"at", "for", "every", "name"}:
        raise Problem("the search chooses this; `explore.longest` limits how long a fault lasts", key)
    aimed = keys.pop(kind.target_kind, None)
    named = None if aimed is None else list(map(str, aimed if isinstance(aimed, list) else [aimed]))
    return Wish(kind, named, _ranges(keys) or None)


def _ranges(keys: Mapping[str, Any]) -> Ranges:
    ranges: dict[str, Any] = dict(keys)
    for key, value in keys.items():
        try:
            if isinstance(value, dict):
                ranges[key] = _ranges(value)
            elif isinstance(value, list):
                ranges[key] = tuple(value)
            elif isinstance(value, str) and (match := _SPAN.fullmatch(value)):
                ranges[key] = _span(*match.groups())
        except Problem as problem:
            raise Problem(str(problem), key, *problem.location) from problem
    return ranges


def _span(low: str, low_unit: str, high: str, unit: str) -> Span:
    ends = float(low), float(high)
    if low_unit != unit:
        try:
            ends, unit = (parse_duration(low + low_unit), parse_duration(high + unit)), "s"
        except ValueError as error:
            raise Problem("give both ends of a range in the same unit") from error
    if not 0 < ends[0] <= ends[1]:
        raise Problem("a range goes upwards, from above 0, as in 10%..50%")
    return Span(*ends, unit, whole=all(end.is_integer() for end in ends))


def check_exploring(exploring: Exploring, condition: Condition, folder: Path) -> None:
    everything = list(dict.fromkeys(name for kind in KINDS.values() for name in targets(kind, condition)))
    for index, name in enumerate(exploring.targets or ()):
        if name not in everything:
            raise Problem(unknown("target", name, everything), "explore", "targets", index)
    for index, entry in enumerate(exploring.faults or ()):
        try:
            _check_wish(read_wish(entry), condition, folder)
        except (Problem, ValidationError) as error:
            problem = error if isinstance(error, Problem) else problems_of(error)[0]
            raise Problem(str(problem), "explore", "faults", index, *problem.location) from error


def _check_wish(wish: Wish, condition: Condition, folder: Path) -> None:
    kind, valid = wish.kind, targets(wish.kind, condition)
    for name in wish.targets or ():
        if name not in valid:
            raise Problem(unknown(kind.target_kind, name, valid), kind.target_kind)
    if wish.ranges is None:
        return
    if not 0 < len(chosen := choices(wish.ranges)) <= _MOST_CHOICES:
        raise Problem(f"its lists must give from 1 to {_MOST_CHOICES} combinations")
    fixed = {"fault": kind.word(), kind.target_kind: valid[0], "at": 0, "for": "1s"}
    for ranges in chosen:
        for end in (0, 1):
            kind.from_typed(fixed | placed(ranges, partial(_at, end)), folder)


def _at(share: float, key: str, span: Span) -> JsonValue:
    return span.at(share)
