"""Checks that every name a scenario uses is one that it defines."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from urllib.parse import urlsplit

from testbed.faults.occurrence import Fault
from testbed.scenario.schema import Scenario
from testbed.spec.arrivals import MOST_BURSTS
from testbed.spec.base import Problem
from testbed.spec.gates import ONE_SCOPE, Gate, parse_gate
from testbed.spec.judging import Judging
from testbed.spec.load import Load
from testbed.spec.quantities import format_duration
from testbed.spec.services import Service
from testbed.spec.sites import SiteSpec
from testbed.spec.suggest import unknown
from testbed.spec.topology import CLOUD, DEVICE

MOST_HOSTS_ON_A_SITE = 200
MOST_LOCUSTFILE_SITES = 10


def _require(kind: str, name: str | None, valid: Collection[str], *location: str | int) -> None:
    if name is not None and name not in valid:
        raise Problem(unknown(kind, name, valid), *location)


def check_references(scenario: Scenario, sites: Collection[str], links: Collection[str]) -> None:
    """`sites` and `links` include copies, which only a fault may name one by one."""
    services = scenario.services
    declared = [DEVICE, CLOUD, *scenario.sites]
    hosts = [name.lower() for name in services]
    if len(services) + len(scenario.load) > MOST_HOSTS_ON_A_SITE:
        raise Problem(f"a scenario has at most {MOST_HOSTS_ON_A_SITE} services and loads", "services")
    for name, service in services.items():
        if hosts.count(name.lower()) > 1:
            raise Problem("differs from another service's name only in letter case", "services", name)
        _require("site", service.site, declared, "services", name, "site")
        for other in service.depends_on:
            _require("service", other, services, "services", name, "depends_on")
        own_names = [name.lower(), "localhost", "127.0.0.1"]
        probed = urlsplit(service.ready.http or "").hostname
        _require("host", probed, own_names, "services", name, "ready", "http")
    try:
        TopologicalSorter({name: set(service.depends_on) for name, service in services.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise Problem(f"a cycle: {' -> '.join(cycle)}", "services", cycle[0], "depends_on") from error

    names = [load.name for load in scenario.load]
    for index, load in enumerate(scenario.load):
        if names.index(load.name) != index:
            raise Problem("each of several loads needs a name of its own", "load", index, "name")
        _check_load(load, scenario, declared, "load", index)
    for index, step in enumerate(scenario.setup):
        _require("site", step.site, declared, "setup", index, "from")
        _require_reachable(step.url, step.site, scenario, "setup", index, "url")

    targets = {"link": links, "service": services, "site": sites, "load": names}
    for index, spec in enumerate(scenario.timeline):
        kind = spec.target_kind
        _require(kind, spec.target, targets[kind], "timeline", index, kind)


def _by_host(scenario: Scenario) -> dict[str, Service]:
    services = scenario.services.items()
    return {host.lower(): service for name, service in services for host in (name, *service.host_names())}


def service_at(url: str, scenario: Scenario) -> Service:
    return _by_host(scenario)[str(urlsplit(url).hostname)]


def _copies_of(site: str, scenario: Scenario) -> int:
    return scenario.sites.get(site, SiteSpec()).count


def _require_reachable(url: str, sender: str | None, scenario: Scenario, *location: str | int) -> None:
    host = urlsplit(url).hostname
    _require("service", host, _by_host(scenario), *location)
    site = service_at(url, scenario).site
    if sender not in (None, site) and _copies_of(site, scenario) > 1:
        raise Problem(f"each copy of {site} has its own {host}, so only {site} can call it", *location)


def _check_load(load: Load, scenario: Scenario, sites: Collection[str], *at: str | int) -> None:
    _require("site", load.site, sites, *at, "from")
    if load.url is not None:
        _require_reachable(load.url, load.site, scenario, *at, "url")
    for index, step in enumerate(load.steps or ()):
        _require_reachable(step.url, load.site, scenario, *at, "steps", index, "url")
    if load.verify is not None:
        _require("site", load.verify.site, sites, *at, "verify", "from")
        _require_reachable(load.verify.url, load.verify.site, scenario, *at, "verify", "url")
    check_rules(load, scenario.services, *at)
    if load.locustfile is not None and _copies_of(load.site, scenario) > MOST_LOCUSTFILE_SITES:
        reason = f"needs a process for each copy of {load.site}, and the limit is {MOST_LOCUSTFILE_SITES}"
        raise Problem(reason, *at, "locustfile")
    too_late = f"starts after the run has ended, at {format_duration(scenario.duration)}"
    if load.ramp is not None and load.ramp.at >= scenario.duration:
        raise Problem(too_late, *at, "ramp", "at")
    for index, burst in enumerate(load.bursts):
        if burst.at >= scenario.duration:
            raise Problem(too_late, *at, "bursts", index, "at")
    if sum(burst.occurrences(scenario.duration) for burst in load.bursts) > MOST_BURSTS:
        raise Problem(f"a load has at most {MOST_BURSTS:,} bursts, repeats included", *at, "bursts")


def check_rules(load: Judging, services: Collection[str], *at: str | int) -> None:
    for index, rule in enumerate(load.fallback):
        _require("service", rule.service, services, *at, "fallback", index, "service")
    for index, rule in enumerate(load.declined):
        if rule.service is not None:
            raise Problem(
                "is only for `fallback`; a declined request shows in the reply",
                *at,
                "declined",
                index,
                "service",
            )


def resolve_gates(expect: list[str], faults: list[Fault]) -> list[Gate]:
    gates, names = [], dict.fromkeys(fault.name for fault in faults)
    for index, text in enumerate(expect):
        try:
            gate = parse_gate(text)
        except ValueError as error:
            raise Problem(str(error), "expect", index) from error
        # "after" may also be a word in the name of a fault or a field.
        if gate.fault_name not in names and any(gate.text.endswith(f" after {name}") for name in names):
            raise Problem(ONE_SCOPE, "expect", index)
        _require("fault", gate.fault_name, names, "expect", index)
        gates.append(gate)
    return gates
