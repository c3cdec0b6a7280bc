"""What the faults share that a proxy in front of a service applies."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field

from testbed.faults.base import FaultKind, Surroundings
from testbed.spec.base import Name, Problem
from testbed.spec.ports import HTTPS_PORT, is_given_https, ports_in_use
from testbed.spec.services import Port
from testbed.spec.urls import port_of


class Proxied(FaultKind):
    target_kind = "service"

    service: Name
    port: Port | None = Field(None, description="The service's. Default: the one that the scenario uses")

    @staticmethod
    def ports(service: str, around: Surroundings) -> list[int]:
        """Not one for HTTPS that leads to another, since a fault on that other covers it."""
        spec = around.services[service].with_builtin_probe()
        used, ready = ports_in_use(around.services, around.loads, service), spec.ready.port
        if is_given_https(spec, used):
            return [port for port in used if port != HTTPS_PORT] or [ready or HTTPS_PORT]
        listings = (load.verify.url for load in around.loads if load.verify)
        listed = {port_of(url) for url in listings if urlsplit(url).hostname in (service, *spec.host_names())}
        return used or ([ready] if ready else sorted(listed))

    def resolved(self, around: Surroundings) -> Self:
        ports = self.ports(self.service, around) or around.services[self.service].expose
        if self.port is None and len(ports) != 1:
            known = f"; the scenario uses {' and '.join(map(str, ports))}" if ports else ""
            raise Problem(f"say which `port` of {self.service}{known}", "service")
        return self.model_copy(update={"port": self.port or ports[0]})
