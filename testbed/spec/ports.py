"""Which ports of a service the rest of a scenario speaks of."""

import re

from testbed.spec.external import endpoint_of
from testbed.spec.load import Load
from testbed.spec.services import Service
from testbed.spec.urls import SCHEMES

HTTPS_PORT = 443
_DEFAULT_PORTS = {name: scheme.port for name, scheme in SCHEMES.items()}


def is_given_https(service: Service, used: list[int]) -> bool:
    """Whether the testbed answers HTTPS for it. `used` are its ports in use."""
    has_a_domain = any("." in alias for alias in service.aliases)
    if service.builtin:
        return has_a_domain or HTTPS_PORT in used
    if service.external:
        return has_a_domain and bool(endpoint_of(service.external).scheme)
    return has_a_domain and HTTPS_PORT not in (*service.expose, service.ready.port)


def host_name(key: str, service: Service) -> str:
    """The name by which a service, or a copy of one, is reached."""
    return key.removesuffix(f".{service.site}") if service.site.rpartition("-")[2].isdecimal() else key


def ports_in_use(
    services: dict[str, Service], loads: list[Load], name: str, only: str | None = None
) -> list[int]:
    """From the URLs of loads, and in other services' environments and commands. `only` is a scheme."""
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
        if only in (None, scheme.lower())
    )
    return [port for port in dict.fromkeys(found) if 0 < port < 65536]
