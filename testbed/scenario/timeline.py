"""Resolves a timeline into single faults, repeats and generated outages included."""

import math
from random import Random

from testbed.faults.kinds import Dns, Exec, Fault, FaultSpec, Kill, LinkChange, Outage
from testbed.faults.pressure import Pressure
from testbed.faults.proxied import HttpFault, Toxic
from testbed.scenario.schema import Scenario
from testbed.spec.base import Problem
from testbed.spec.intermittency import generate_outages
from testbed.spec.links import Link, Shape, link_phrase, preset_shape
from testbed.spec.ports import ports_in_use
from testbed.spec.quantities import format_duration
from testbed.spec.sites import Site

MOST_FAULTS = 10_000
GENERATED = "intermittent"


def resolve_timeline(scenario: Scenario, links: dict[str, Link]) -> tuple[list[Fault], list[str]]:
    """The faults in order of their start, and notes for the reader of the results."""
    faults: list[Fault] = []
    names = {GENERATED}
    for index, spec in enumerate(scenario.timeline):
        name = spec.name or (spec.fault if spec.fault not in names else f"{spec.fault}-{index + 1}")
        try:
            if name in names:
                raise Problem(f"the name {name!r} is taken", "name")
            faults += _occurrences(spec, name, scenario)
            if len(faults) > MOST_FAULTS:
                raise Problem(f"a timeline has at most {MOST_FAULTS} faults")
        except Problem as problem:
            raise Problem(str(problem), "timeline", index, *problem.location) from problem
        names.add(name)

    notes = []
    declared = [(fault.start, scenario.duration if fault.end is None else fault.end) for fault in faults]
    for name, link in links.items():
        if not link.intermittent:
            continue
        spans, clear = generate_outages(
            Random(f"{scenario.seed}/outages/{name}"), scenario.duration, declared
        )
        for start, end in spans:
            spec = Outage.model_validate({"fault": "outage", "link": name, "at": start, "for": end - start})
            faults.append(Fault(id=0, name=GENERATED, start=start, end=end, generated=True, spec=spec))
        if not clear:
            notes.append(
                f"The declared faults leave no room, so generated outages of {link.group} may overlap them."
            )
    faults.sort(key=lambda fault: fault.start)
    return [f.model_copy(update={"id": i}) for i, f in enumerate(faults)], list(dict.fromkeys(notes))


def check_pressures(scenario: Scenario, sites: dict[str, Site]) -> None:
    for index, spec in enumerate(scenario.timeline):
        for name, site in sites.items():
            if isinstance(spec, Pressure) and spec.site in (name, site.group):
                try:
                    spec.check_site(site.hardware)
                except Problem as problem:
                    raise Problem(str(problem), "timeline", index, *problem.location) from problem


def check_loss_bursts(scenario: Scenario, links: dict[str, Link]) -> None:
    """`burst` only groups losses. A typed `loss: 0` counts as one, so that a sweep can begin there."""
    groups = {name: link.group for name, link in links.items()}
    typed: list[tuple[str, Shape, tuple[str, str | int]]] = [
        (name, spec, ("links", name)) for name, spec in scenario.links.items()
    ]
    typed += [
        (groups.get(spec.link, spec.link), spec, ("timeline", index))
        for index, spec in enumerate(scenario.timeline)
        if isinstance(spec, LinkChange)
    ]
    lossy = {link.group for link in links.values() if link.shape.loss}
    lossy |= {group for group, spec, _ in typed if "loss" in spec.given()}
    for group, spec, place in typed:
        if spec.burst == 1 or "loss" in spec.given():
            continue
        has_loss = group in lossy
        if isinstance(spec, LinkChange) and spec.profile is not None:
            has_loss = _with_profile_applied(spec).loss > 0
        if not has_loss:
            raise Problem("groups losses into runs, so it needs a `loss`, such as 2%", *place, "burst")


def _occurrences(spec: FaultSpec, name: str, scenario: Scenario) -> list[Fault]:
    duration = scenario.duration
    if spec.at >= duration:
        raise Problem(f"starts after the run has ended, at {format_duration(duration)}", "at")
    lasts = 0 if spec.lasts is None and _is_momentary(spec, scenario) else spec.lasts
    count = 1
    if spec.every is not None:
        if lasts is None or lasts >= spec.every:
            raise Problem("a repeated fault needs a `for` that is shorter than `every`", "every")
        count = min(math.ceil(round((duration - spec.at) / spec.every, 9)), MOST_FAULTS + 1)
    changes: list[str] = []
    if isinstance(spec, LinkChange):
        spec = _with_profile_applied(spec)
        changes = list(spec.given())
    elif isinstance(spec, HttpFault | Toxic):
        spec = _with_port(spec, scenario)
    elif isinstance(spec, Dns) and all(service.site == spec.site for service in scenario.services.values()):
        raise Problem(f"fails lookups of names beyond {spec.site}, but every service is on it", "fault")
    starts = [round(spec.at + i * (spec.every or 0), 9) for i in range(count)]
    return [
        Fault(
            id=0, name=name, start=at, end=None if lasts is None else at + lasts, spec=spec, changes=changes
        )
        for at in starts
    ]


def _is_momentary(spec: FaultSpec, scenario: Scenario) -> bool:
    """Whether a fault with no `for` is over at once, and does not last to the end."""
    if isinstance(spec, Kill):
        return scenario.services[spec.service].restart != "no"
    return isinstance(spec, Exec)


def _with_port(spec: HttpFault | Toxic, scenario: Scenario) -> HttpFault | Toxic:
    ready = scenario.services[spec.service].ready.port
    ports = ports_in_use(scenario.services, scenario.load, spec.service) or ([ready] if ready else [])
    if spec.port is None and len(ports) != 1:
        known = f"; the scenario uses {' and '.join(map(str, ports))}" if ports else ""
        raise Problem(f"say which `port` of {spec.service}{known}", "service")
    return spec.model_copy(update={"port": spec.port or ports[0]})


def _with_profile_applied(spec: LinkChange) -> LinkChange:
    if spec.profile is None:
        return spec
    try:
        preset, intermittent = link_phrase(spec.profile)
    except ValueError as error:
        raise Problem(str(error), "profile") from error
    if intermittent:
        raise Problem("a link fault cannot be intermittent; use an outage with `every`", "profile")
    # A profile replaces the whole shape, so that "3G" after "2G rural" does not keep its loss.
    shape = preset_shape(preset)
    return spec.model_copy(update={name: getattr(shape, name) for name in Shape.model_fields} | spec.given())
