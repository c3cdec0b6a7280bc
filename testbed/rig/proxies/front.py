"""Puts proxies in front of a service's port, under the service's own address."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from testbed.errors import RigError
from testbed.faults.base import FaultKind
from testbed.faults.needs import Needs, ServicePort
from testbed.rig.control import Control
from testbed.rig.engine import connect
from testbed.rig.foundation import Foundation
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.fabric import Host
from testbed.rig.network.network import Network
from testbed.rig.proxies.http_proxies import HttpProxies, path_of
from testbed.rig.proxies.toxiproxy import start_server
from testbed.rig.proxies.toxiproxy_client import ToxiproxyClient
from testbed.rig.proxies.toxiproxy_program import MISSING, find_server
from testbed.spec.builtin import BUILTIN_PORT
from testbed.spec.external import RELAY_PORT
from testbed.spec.ports import HTTPS_PORT
from testbed.wire.proxies import Https


class Front:
    """Toxiproxy, then the HTTP proxy, then the service. Each is there only if a fault or TLS needs it."""

    http: int  # Its number in `Fronts.http`.
    toxiproxy: ToxiproxyClient

    def __init__(self, host: Host, port: int) -> None:
        self.host, self.port = host, port

    def packets(self) -> int:
        return self.host.namespace.packets_received("eth0")


class Fronts(ExitStack):
    def __init__(
        self, control: Control, foundation: Foundation, network: Network, tag: str, scratch: Path
    ) -> None:
        super().__init__()
        self._control, self._foundation, self._network = control, foundation, network
        self._system, self._given_https = foundation.system, foundation.system.given_https
        self._tag, self._scratch = tag, scratch
        self._fronts: dict[ServicePort, Front] = {}
        self.http = self.enter_context(HttpProxies(control, [network.deciphered.pipe]))

    def _copies(self, ports: Iterable[ServicePort]) -> list[ServicePort]:
        """With the port for HTTPS, where that leads to one of them."""
        named = [(key, port) for name, port in sorted(ports) for key in self._system.services_named(name)]
        covered = [(key, HTTPS_PORT) for key, port in named if self._https_leads_to(key, port)]
        return list(dict.fromkeys(named + covered))

    def _https_leads_to(self, key: str, port: int) -> bool:
        service = self._system.services[key]
        if key not in self._given_https:
            return False
        return bool(service.builtin or service.external) or self._system.plain_ports(key)[:1] in ([], [port])

    def start(self, needs: Needs) -> None:
        http, toxics = self._copies(needs.http_proxies), self._copies(needs.toxiproxies)
        http += [(key, HTTPS_PORT) for key in self._given_https]
        for port in dict.fromkeys(http + toxics):
            if port not in self._fronts:
                self._fronts[port] = self._build(*port, http=port in http, toxics=port in toxics)

    def with_toxiproxy(self, spec: FaultKind) -> list[Front]:
        fronts = self.before(spec)
        if not all(hasattr(front, "toxiproxy") for front in fronts):
            raise RigError(MISSING)
        return fronts

    def before(self, spec: FaultKind) -> list[Front]:
        """A held system may be asked for a port that nothing had named. It gets all that could be wanted."""
        needs = spec.needs()
        port = needs.http_proxies | needs.toxiproxies
        toxics = any(hasattr(front, "toxiproxy") for front in self._fronts.values())
        self.start(Needs(http_proxies=port, toxiproxies=port if toxics else needs.toxiproxies))
        return [self._fronts[copy] for copy in self._copies(port)]

    def _build(self, name: str, port: int, *, http: bool, toxics: bool) -> Front:
        service = self._network.service_hosts[name]
        host, back_door = self._network.fabric.stand_in(service, port)
        front = Front(host, port)
        upstream = back_door
        if http:
            upstream = "127.0.0.2" if toxics else service.address
            front.http = self.http.add(
                host.namespace,
                {"host": upstream, "port": port},
                {"host": back_door, "port": port},
                self._https(name) if port == HTTPS_PORT and name in self._given_https else None,
            )
        if toxics:
            program, group = self._toxiproxy
            front.toxiproxy = start_server(self, self._control, program, host.namespace, group, port)
            front.toxiproxy.create_proxy(f"{service.address}:{port}", f"{upstream}:{port}")
        return front

    def _https(self, key: str) -> Https:
        system, service = self._system, self._system.services[key]
        own_port = BUILTIN_PORT if service.builtin else RELAY_PORT if service.external else None
        return Https(
            identity=self._foundation.authority.issue([*service.aliases, system.copies.get(key, key)]),
            # A service that answers on 443 itself is left to.
            ports=[own_port] if own_port else [HTTPS_PORT, *system.plain_ports(key)],
            service=None if own_port else path_of(self._network.service_hosts[key].namespace),
            witness=self._network.deciphered.pipe,
        )

    @cached_property
    def _toxiproxy(self) -> tuple[str, Cgroup]:
        group = Cgroup.top(f"{self._tag}_toxiproxy", as_slice=False)
        group.create()
        return find_server(connect, self._tag, self._scratch), group
