"""Checks that every name a scenario uses is one that it defines."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from urllib.parse import urlsplit

from testbed.scenario.base import Problem
from testbed.scenario.faults import Fault
from testbed.scenario.gates import Gate, parse_gate
from testbed.scenario.schema import Scenario
from testbed.scenario.suggest import unknown

MOST_HOSTS_ON_A_SITE = 200


def _require(kind: str, name: str | None, valid: Collection[str], *location: str | int) -> None:
    if name is not None and name not in valid:
        raise Problem(unknown(kind, name, valid), *location)


def check_references(scenario: Scenario, sites: Collection[str], links: Collection[str]) -> None:
    services = scenario.services
    hosts = [name.lower() for name in services]
    if len(services) + len(scenario.load) > MOST_HOSTS_ON_A_SITE:
        raise Problem(f"a scenario has at most {MOST_HOSTS_ON_A_SITE} services and loads", "services")
    for name, service in services.items():
        if hosts.count(name.lower()) > 1:
            raise Problem("differs from another service's name only in letter case", "services", name)
        _require("site", service.site, sites, "services", name, "site")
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
        _require("site", load.site, sites, "load", index, "from")
        for url in load.urls():
            _require("service", urlsplit(url).hostname, hosts, "load", index, "url")

    for index, spec in enumerate(scenario.timeline):
        for kind, valid in (("link", links), ("service", services), ("site", sites)):
            _require(kind, getattr(spec, kind, None), valid, "timeline", index, kind)


def resolve_gates(scenario: Scenario, faults: list[Fault]) -> list[Gate]:
    gates = []
    for index, text in enumerate(scenario.expect):
        try:
            gate = parse_gate(text)
        except ValueError as error:
            raise Problem(str(error), "expect", index) from error
        _require("fault", gate.during, dict.fromkeys(fault.name for fault in faults), "expect", index)
        gates.append(gate)
    return gates
