"""Draws faults at random, from the ranges that each kind declares."""

from pathlib import Path
from random import Random
from typing import NamedTuple

from pydantic import JsonValue

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.ranges import Ranges, Span, drawn
from testbed.plan import Condition
from testbed.scenario.link_engines import check_link_engines
from testbed.spec.base import Problem


class Drawn(NamedTuple):
    entry: dict[str, JsonValue]  # As it would be typed in a timeline.
    spec: FaultKind


def targets(kind: type[FaultKind], condition: Condition) -> list[str]:
    """By the scenario's names, each of which covers all of its copies."""
    names = {
        "link": [link.group for link in condition.links.values()],
        "site": [site.group for site in condition.sites.values()],
        "service": [condition.copies.get(key, key) for key in condition.services],
        "load": [load.name for load in condition.loads],
    }
    return list(dict.fromkeys(names[kind.target_kind]))


def draw(kind: type[FaultKind], random: Random, target: str, condition: Condition) -> Drawn | None:
    """A valid fault, which follows from the generator's state. None if the kind has none for this target."""
    around = surroundings(condition)
    ways = list(kind.ranges(target, around))
    for ranges in random.sample(ways, len(ways)):
        entry: dict[str, JsonValue] = {"fault": kind.word(), kind.target_kind: target}
        entry |= drawn({**_timing(condition.duration), **ranges}, random)
        try:
            return Drawn(entry, playable(kind, entry, around, Path()))
        except Problem:  # This system cannot play it. Ranges that no system could play are not caught.
            continue
    return None


def playable(kind: type[FaultKind], entry: object, around: Surroundings, folder: Path) -> FaultKind:
    """Raises a Problem if this system cannot play it."""
    spec = kind.from_typed(entry, folder).resolved(around)
    check_link_engines(around.links, [spec])
    return spec


def _timing(duration: float) -> Ranges:
    """It leaves a calm to hold the fault against, and a quarter of the run in which to recover."""
    return {"at": Span(duration / 10, duration * 0.4, "s"), "for": Span(duration / 50, duration / 3, "s")}


def surroundings(condition: Condition) -> Surroundings:
    """As the scenario had them, before its services were copied."""
    services = {
        condition.copies.get(key, key): service.model_copy(
            update={"site": condition.sites[service.site].group}
        )
        for key, service in condition.services.items()
    }
    return Surroundings(services, condition.loads, condition.sites, condition.links)
