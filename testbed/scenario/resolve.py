"""Reads a scenario file into a Plan."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

from pydantic import ValidationError

from testbed.errors import InputError
from testbed.plan import REFERENCE, SEVERE, STRESSED, Condition, Plan
from testbed.scenario.compose import import_compose
from testbed.scenario.compose.project import FILE_NAMES
from testbed.scenario.copies import Copies
from testbed.scenario.exploring import check_exploring
from testbed.scenario.keys import harder_at
from testbed.scenario.link_engines import check_link_engines
from testbed.scenario.overrides import apply_setting, merged, set_value
from testbed.scenario.profile_flag import anchored, apply_profile, drop_outranked_presets, profile_notes
from testbed.scenario.references import check_references, resolve_gates, service_at
from testbed.scenario.schema import Extends, Scenario
from testbed.scenario.timeline import resolve_timeline
from testbed.scenario.topology import resolve_links, resolve_sites
from testbed.scenario.unmeasurable import gate_notes
from testbed.scenario.variables import Variables, read_dot_env
from testbed.spec.base import Problem, resolved
from testbed.spec.carrier import Carrier
from testbed.spec.document import Document, read_document
from testbed.spec.harder import Harder
from testbed.spec.links import Shape
from testbed.spec.load import Load
from testbed.spec.messages import problems_of
from testbed.spec.prepare import check_prepare
from testbed.spec.profile import Profile, read_profile
from testbed.spec.requests import SetupStep
from testbed.spec.services import Service
from testbed.spec.topology import DEVICE, UPLINK

_MOST_ERRORS_SHOWN = 5
_WHOLE_RUN_KEYS = (
    "compose",
    "prepare",
    "version",
    "name",
    "seed",
    "application",
    "reference",
    "severe",
    "explore",
    "extends",
    "card",
    "weights",
)


def load_plan(
    path: Path,
    *,
    profile: str | None = None,
    seed: int | None = None,
    settings: Sequence[str] = (),
    as_processes: bool = False,
) -> Plan:
    document, folder, variables, compose_notes = _read(path, profile, seed, settings)
    with located(document):
        scenario = Scenario.from_typed(document.data, folder)
        stressed, declared = _condition(STRESSED, scenario, folder, as_processes)
        check_prepare(scenario.prepare, {stressed.copies.get(k, k): s for k, s in stressed.services.items()})
        check_exploring(scenario.explore, stressed, folder)
    flag_notes = [] if profile is None else profile_notes(scenario, declared)
    stressed = stressed.model_copy(update={"notes": compose_notes + flag_notes + stressed.notes})
    conditions = {STRESSED: stressed}
    if scenario.reference is not None:
        conditions = {REFERENCE: _reference(stressed, scenario.reference.duration)} | conditions
    if scenario.severe is not None:
        conditions[SEVERE] = _severe(document, folder, as_processes)
    return Plan(
        name=scenario.name or path.stem,
        seed=scenario.seed,
        application=scenario.application,
        folder=str(folder),
        profile=_as_played(declared, stressed),
        conditions=conditions,
        prepare=scenario.prepare,
        explore=scenario.explore,
        card=scenario.card,
        weights=scenario.weights,
        variables=variables.used,
    )


def harder_in(
    path: Path, key: str, *, profile: str | None = None, settings: Sequence[str] = ()
) -> Harder | None:
    """Which way a key, as `--set` takes it, is harder. The scenario or `settings` must give it a value."""
    document, folder, _, _ = _read(path, profile, None, settings)
    if key.startswith(f"{SEVERE}."):
        document, key = _severe_document(document, folder), key.removeprefix(f"{SEVERE}.")
    with located(document):
        return harder_at(Scenario.from_typed(document.data, folder), key.split("."))


def _read(
    path: Path, profile: str | None, seed: int | None, settings: Sequence[str]
) -> tuple[Document, Path, Variables, list[str]]:
    """The file with its variables, flags and Compose services in place, and the notes on those services."""
    document, folder, variables = _read_extended(path, ())
    _apply_flags(document, profile, seed, settings)
    with located(document):
        return document, folder, variables, import_compose(document, folder, variables)


def _read_extended(path: Path, extended_by: tuple[Path, ...]) -> tuple[Document, Path, Variables]:
    """The folder, from which paths count, is that of the file which extends no other."""
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}: a scenario is keys and values, such as `duration: 60s`")
    if path.name in FILE_NAMES and not {"load", "extends"} & document.data.keys():
        raise InputError(f"{path} is a Compose file, not a scenario; `testbed init {path}` writes one for it")
    folder = path.resolve().parent
    if (typed := document.data.pop("extends", None)) is None:
        variables = Variables(read_dot_env(folder, Variables(os.environ)) | dict(os.environ))
        with located(document):
            document.data = variables.substitute(document.data)
        return document, folder, variables

    with located(document, "extends"):
        extends = Extends.from_typed(typed if isinstance(typed, dict) else {"file": typed}, folder)
        other = Path(resolved(Variables(os.environ).substitute(extends.file), folder))
        if other in (chain := (*extended_by, path.resolve())):
            raise Problem(f"{other} would extend itself")
        if not other.is_file():
            raise Problem(f"{other} does not exist (this path is relative to the file that names it)")
    base, folder, variables = _read_extended(other, chain)
    with located(document, "extends"):
        profile, settings = variables.substitute([extends.profile, extends.settings])
    _apply_flags(base, profile and anchored(profile, folder), None, settings)
    with located(document):
        own = variables.substitute(document.data)
    places = {at: place for at, place in base.places.items() if at[0] not in own} | document.places
    tags = {at: tag for at, tag in base.tags.items() if at[0] not in own} | document.tags
    return Document(document.source, base.data | own, places, tags), folder, variables


def _apply_flags(document: Document, profile: str | None, seed: int | None, settings: Sequence[str]) -> None:
    if profile is not None:
        with located(document):
            apply_profile(document, profile)
    if seed is not None:
        set_value(document, ["seed"], seed, "--seed")
    for setting in settings:
        apply_setting(document, setting)


@contextmanager
def located(document: Document, *within: str) -> Iterator[None]:
    try:
        yield
    except (ValidationError, Problem) as error:
        problems = problems_of(error) if isinstance(error, ValidationError) else [error]
        lines = dict.fromkeys(str(document.error((*within, *p.location), str(p))) for p in problems)
        raise InputError("\n".join(list(lines)[:_MOST_ERRORS_SHOWN])) from error


def _condition(name: str, scenario: Scenario, folder: Path, as_processes: bool) -> tuple[Condition, Profile]:
    try:
        profile = read_profile(scenario.profile, folder)
    except ValueError as error:
        raise Problem(str(error), "profile") from error
    sites = resolve_sites(scenario, profile)
    links = resolve_links(scenario, profile, sites)
    copies = Copies({key: spec.count for key, spec in scenario.sites.items()})
    declared_sites, declared_links = sites, links
    sites, links = copies.sites(sites), copies.links(links)
    check_references(scenario, declared_sites | sites, declared_links | links)
    check_link_engines(links, scenario.timeline)
    faults, notes = resolve_timeline(scenario, sites, links)
    services = {key: service.with_builtin_probe() for key, service in scenario.services.items()}
    if as_processes:
        services = {key: _as_process(key, service) for key, service in services.items()}
    services, copied_services = copies.services(services)
    condition = Condition(
        name=name,
        sites=sites,
        links=links,
        services=services,
        copies=copied_services,
        setup=[_with_sender(step, scenario) for step in scenario.setup],
        loads=[_with_ramp_timed(load, scenario.duration) for load in scenario.load],
        warmup=scenario.warmup,
        duration=scenario.duration,
        faults=faults,
        gates=resolve_gates(scenario.expect, faults),
    )
    notes += gate_notes(condition, scenario.reference is not None)
    return condition.model_copy(update={"notes": _standing_notes(condition) + notes}), profile


def _with_sender(step: SetupStep, scenario: Scenario) -> SetupStep:
    return step.model_copy(update={"site": step.site or service_at(step.url, scenario).site})


def _with_ramp_timed(load: Load, duration: float) -> Load:
    """So that a shorter reference plays the start of the same ramp, and not a steeper one."""
    if load.ramp is None or load.ramp.lasts is not None:
        return load
    return load.model_copy(update={"ramp": load.ramp.model_copy(update={"lasts": duration - load.ramp.at})})


def _standing_notes(condition: Condition) -> list[str]:
    """What qualifies the results whatever the links and faults are."""
    notes = [
        service.simulation_note(condition.copies.get(key, key))
        for key, service in condition.services.items()
        if service.builtin
    ]
    notes += [
        f"{load.name} is a locustfile, played closed-loop: its users wait for each reply, so they send fewer "
        "requests while the system is slow or down, and its rates and percentiles understate the harm."
        for load in condition.loads
        if load.locustfile is not None
    ]
    return list(dict.fromkeys(notes))


def _as_process(name: str, service: Service) -> Service:
    if not service.is_container:
        return service
    if not service.command:
        raise Problem("--runtime process needs a command for this service", "services", name)
    if service.volumes:
        raise Problem("--runtime process cannot mount volumes", "services", name, "volumes")
    inside_the_image = ("image", "arm_image", "build", "working_dir", "user")
    return service.model_copy(update=dict.fromkeys(inside_the_image))


def unshaped(condition: Condition, name: str) -> Condition:
    """The same system with perfect links, no faults and no gates."""
    perfect = {"shape": Shape(), "label": "unshaped", "intermittent": False, "engine": "packet"}
    perfect["carrier"] = Carrier()
    links = {key: link.model_copy(update=perfect) for key, link in condition.links.items()}
    changes = {"name": name, "links": links, "faults": [], "gates": [], "notes": _standing_notes(condition)}
    return condition.model_copy(update=changes)


def _reference(stressed: Condition, duration: float | None) -> Condition:
    sites = {name: site.model_copy(update={"hardware": None}) for name, site in stressed.sites.items()}
    loads = [load.unperturbed() for load in stressed.loads]
    duration = duration or stressed.duration
    # Every condition gets the same requests.
    bursts = [fault for fault in stressed.faults if fault.spec.request_rate and fault.start < duration]
    changes = {"sites": sites, "loads": loads, "duration": duration, "faults": bursts}
    return unshaped(stressed, REFERENCE).model_copy(update=changes)


def _severe(document: Document, folder: Path, as_processes: bool) -> Condition:
    severe = _severe_document(document, folder)
    with located(severe):
        return _condition(SEVERE, Scenario.from_typed(severe.data, folder), folder, as_processes)[0]


def _severe_document(document: Document, folder: Path) -> Document:
    overrides = document.data[SEVERE]
    overrides |= {key: {} for key in ("sites", "links") if overrides.get(key) is None}
    for key in _WHOLE_RUN_KEYS:
        if key in overrides:
            raise document.error((SEVERE, key), "belongs to the whole run, so severe cannot change it")
    base = {key: value for key, value in document.data.items() if key not in (SEVERE, "expect")}
    own_places = {at[1:]: place for at, place in document.places.items() if at[:1] == (SEVERE,)}
    severe = Document(document.source, deepcopy(base), document.places | own_places)
    with located(severe):
        if isinstance(overrides.get("profile"), str):
            drop_outranked_presets(severe, overrides["profile"], folder)
    severe.data = merged(severe.data, overrides)
    return severe


def _as_played(profile: Profile, stressed: Condition) -> Profile:
    """The profile with the scenario's own `sites` and `links` over it, so that it describes the run."""
    uplink = next(link for link in stressed.links.values() if link.group == UPLINK)
    device = next(site for site in stressed.sites.values() if site.group == DEVICE)
    played = {"link": uplink.shape, "link_label": uplink.label, "intermittent": uplink.intermittent}
    return profile.model_copy(update=played | {"hardware": device.hardware})
