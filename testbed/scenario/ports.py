"""Which ports of a service the rest of a scenario speaks of."""

import re

from testbed.scenario.copies import host_name
from testbed.scenario.load import Load
from testbed.scenario.services import Service

_DEFAULT_PORTS = {"http": 80, "https": 443}


def ports_in_use(services: dict[str, Service], loads: list[Load], name: str) -> list[int]:
    """From the loads' URLs, and from URLs in other services' environments and commands."""
    host = host_name(name, services[name]) if name in services else name
    texts = [url for load in loads for url in load.urls()]
    for other, service in services.items():
        if host_name(other, service) != host:
            texts += [*service.environment.values(), *(service.command or [])]
    hosts = "|".join(map(re.escape, [host, *(services[name].host_names() if name in services else ())]))
    url = re.compile(rf"(\w+)://(?:[^/@\s]*@)?(?:{hosts})(?::(\d{{1,5}}))?(?![\w.:@-])", re.IGNORECASE)
    found = (
        int(port or _DEFAULT_PORTS.get(scheme.lower(), 0))
        for text in texts
        for scheme, port in url.findall(text)
    )
    return [port for port in dict.fromkeys(found) if 0 < port < 65536]
