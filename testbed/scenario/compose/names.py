"""How services find each other: names, ports and dependencies."""

import re
from collections.abc import Collection

from testbed.scenario.compose.findings import Findings
from testbed.scenario.compose.forms import items, mapping, text
from testbed.scenario.compose.spec import Spec, find, is_on
from testbed.spec.base import Problem

_PORTS = re.compile(r"(?:.*:)?([0-9]{1,5})(?:-([0-9]{1,5}))?(?:/(tcp|udp|sctp))?", re.IGNORECASE)
_MOST_PORTS_OF_A_RANGE = 8  # They only serve to see that the service is up.
_THE_HOST = "host.docker.internal"
_OUTSIDE = "Nothing outside a run can be reached: {}. Add a service of that name with `external`."


def needs(spec: Spec) -> dict[str, bool]:
    """The services that it depends on, and whether each is required."""
    linked = [
        str(entry).partition(":")[0] for key in ("links", "volumes_from") for entry in spec.data.get(key, [])
    ]
    wanted = {name: find(how, "required") for name, how in spec.data.get("depends_on", {}).items()}
    return dict.fromkeys(linked, True) | {name: how is None or is_on(how) for name, how in wanted.items()}


def resolve_dependencies(spec: Spec, services: dict[str, Spec], left_out: Collection[str]) -> None:
    dependencies = {}
    for name, is_required in needs(spec).items():
        if name in services or (is_required and name not in left_out and name != "container"):
            how = mapping(find(spec.data, "depends_on", name), "depends_on", name)
            dependencies[name] = {
                key: value for key, value in how.items() if key not in ("required", "restart")
            }
    if dependencies or "depends_on" in spec.data:
        spec.data["depends_on"] = dependencies
    for link in spec.data.pop("links", []):
        name, _, alias = text(link, "links").partition(":")
        if alias and name in services:
            services[name].data.setdefault("aliases", []).append(alias)


def resolve_names(spec: Spec, services: Collection[str], findings: Findings) -> None:
    data = spec.data
    names = [*data.pop("aliases", []), data.pop("container_name", None), data.get("hostname")]
    for network, options in data.pop("networks", {}).items():
        names += items(mapping(options, "networks", network).get("aliases"))
        if find(options, "ipv4_address") or find(options, "ipv6_address"):
            findings.note("Ignored: the fixed address of {}. Services are reached by name.", spec.name)
    # A service's own name always reaches that service, and no other.
    taken = {name.lower() for name in services}
    aliases = [
        name for name in (text(name, "aliases") for name in names if name) if name.lower() not in taken
    ]
    if aliases:
        data["aliases"] = list(dict.fromkeys(aliases))
    if data.get("ports"):
        findings.published.append(spec.name)
    ports = [port for key in ("ports", "expose") for port in _container_ports(data.pop(key, []), key)]
    if ports:
        data["expose"] = list(dict.fromkeys(ports))

    hosts = {name: str(address).strip("[]") for name, address in data.pop("extra_hosts", {}).items()}
    local = {name: address for name, address in hosts.items() if re.match(r"127\.|0\.0\.0\.0$|::1$", address)}
    if local:
        data["extra_hosts"] = local
    outside = [name for name in hosts if name not in local and name != _THE_HOST]
    if _THE_HOST in str([data.get("environment"), data.get("command")]):
        outside.append(_THE_HOST)
    for name in outside:
        if name.lower() not in taken:
            findings.note(_OUTSIDE, name)


def _container_ports(entries: list[object], key: str) -> list[int]:
    ports: list[int] = []
    for index, entry in enumerate(entries):
        if isinstance(entry, dict):
            entry = f"{entry.get('target')}/{entry.get('protocol') or 'tcp'}"
        match = _PORTS.fullmatch(str(entry).strip())
        if match is None or not 0 < int(match[1]) <= int(match[2] or match[1]) < 2**16:
            raise Problem(f"{str(entry)[:80]!r} is not a port, such as 8000 or 8080:80", key, index)
        if (match[3] or "tcp").lower() == "tcp":
            ports += range(int(match[1]), int(match[2] or match[1]) + 1)[:_MOST_PORTS_OF_A_RANGE]
    return ports
