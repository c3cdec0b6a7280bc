"""Resolves a timeline into single faults, repeats and generated outages included."""

import math

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.intermittent import GENERATED, generated_faults
from testbed.faults.load_bursts import with_load_bursts
from testbed.faults.occurrence import Fault
from testbed.scenario.schema import Scenario
from testbed.spec.base import Location, Problem
from testbed.spec.links import Link, Shape
from testbed.spec.quantities import format_duration
from testbed.spec.sites import Site

MOST_FAULTS = 10_000


def resolve_timeline(
    scenario: Scenario, sites: dict[str, Site], links: dict[str, Link]
) -> tuple[list[Fault], list[str]]:
    """The faults in order of their start, and notes for the reader of the results."""
    faults: list[Fault] = []
    names = {GENERATED}
    around = Surroundings(scenario.services, scenario.load, sites, links)
    for index, spec in enumerate(scenario.timeline):
        name = spec.name or (spec.fault if spec.fault not in names else f"{spec.fault}-{index + 1}")
        try:
            if name in names:
                raise Problem(f"the name {name!r} is taken", "name")
            faults += _occurrences(spec, name, scenario.duration, around)
            if len(faults) > MOST_FAULTS:
                raise Problem(f"a timeline has at most {MOST_FAULTS} faults")
        except Problem as problem:
            raise Problem(str(problem), "timeline", index, *problem.location) from problem
        names.add(name)
    _check_loss_bursts(scenario, links, around)

    generated, notes = generated_faults(links, faults, scenario.duration, scenario.seed)
    faults += generated
    faults.sort(key=lambda fault: fault.start)
    numbered = [f.model_copy(update={"id": i}) for i, f in enumerate(faults)]
    return with_load_bursts(numbered, scenario.load, scenario.duration), notes


def _check_loss_bursts(scenario: Scenario, links: dict[str, Link], around: Surroundings) -> None:
    """`burst` only groups losses. A typed `loss: 0` counts as one, so that a sweep can begin there."""
    groups = {name: link.group for name, link in links.items()}
    # Each shape as it was typed, and as it was resolved.
    shapes: list[tuple[str, Shape, Shape, Location]] = [
        (name, spec, spec, ("links", name)) for name, spec in scenario.links.items()
    ]
    shapes += [
        (groups.get(spec.target, spec.target), spec.shape, resolved, ("timeline", index))
        for index, spec in enumerate(scenario.timeline)
        if spec.shape is not None and (resolved := spec.resolved(around).shape) is not None
    ]
    lossy = {link.group for link in links.values() if link.shape.loss}
    lossy |= {group for group, typed, _, _ in shapes if "loss" in typed.given()}
    for group, typed, resolved, place in shapes:
        if typed.burst == 1 or "loss" in typed.given():
            continue
        if not (resolved.loss > 0 if "loss" in resolved.given() else group in lossy):
            raise Problem("groups losses into runs, so it needs a `loss`, such as 2%", *place, "burst")


def _occurrences(spec: FaultKind, name: str, duration: float, around: Surroundings) -> list[Fault]:
    if spec.at >= duration:
        raise Problem(f"starts after the run has ended, at {format_duration(duration)}", "at")
    lasts = 0 if spec.lasts is None and spec.is_momentary(around) else spec.lasts
    count = 1
    if spec.every is not None:
        if lasts is None or lasts >= spec.every:
            raise Problem("a repeated fault needs a `for` that is shorter than `every`", "every")
        count = min(math.ceil(round((duration - spec.at) / spec.every, 9)), MOST_FAULTS + 1)
    spec = spec.resolved(around)
    changes = [] if spec.shape is None else list(spec.shape.given())
    starts = [round(spec.at + i * (spec.every or 0), 9) for i in range(count)]
    return [
        Fault(
            id=0, name=name, start=at, end=None if lasts is None else at + lasts, spec=spec, changes=changes
        )
        for at in starts
    ]
