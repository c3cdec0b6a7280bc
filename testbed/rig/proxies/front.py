"""Puts proxies in front of a service's port, under the service's own address."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from testbed.errors import RigError
from testbed.faults.base import FaultKind
from testbed.faults.needs import Needs, ServicePort
from testbed.plan import Layout
from testbed.rig.control import Control
from testbed.rig.engine import connect
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.fabric import Host
from testbed.rig.network.network import Network
from testbed.rig.proxies.http_proxies import HttpProxies
from testbed.rig.proxies.toxiproxy import start_server
from testbed.rig.proxies.toxiproxy_client import ToxiproxyClient
from testbed.rig.proxies.toxiproxy_program import MISSING, find_server


class Front:
    """Toxiproxy, then the HTTP proxy, then the service. Each is there only if a fault needs it."""

    http: int  # Its number in `Fronts.http`.
    toxiproxy: ToxiproxyClient

    def __init__(self, host: Host) -> None:
        self.host = host

    def packets(self) -> int:
        return self.host.namespace.packets_received("eth0")


class Fronts(ExitStack):
    def __init__(self, control: Control, layout: Layout, network: Network, tag: str, scratch: Path) -> None:
        super().__init__()
        self._control, self._layout, self._network = control, layout, network
        self._tag, self._scratch = tag, scratch
        self._fronts: dict[ServicePort, Front] = {}
        self.http = self.enter_context(HttpProxies(control))

    def _copies(self, ports: Iterable[ServicePort]) -> list[ServicePort]:
        return [(key, port) for name, port in sorted(ports) for key in self._layout.services_named(name)]

    def start(self, needs: Needs) -> None:
        http, toxics = self._copies(needs.http_proxies), self._copies(needs.toxiproxies)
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
        front = Front(host)
        upstream = back_door
        if http:
            upstream = "127.0.0.2" if toxics else service.address
            front.http = self.http.add(
                host.namespace, {"host": upstream, "port": port}, {"host": back_door, "port": port}
            )
        if toxics:
            program, group = self._toxiproxy
            front.toxiproxy = start_server(self, self._control, program, host.namespace, group, port)
            front.toxiproxy.create_proxy(f"{service.address}:{port}", f"{upstream}:{port}")
        return front

    @cached_property
    def _toxiproxy(self) -> tuple[str, Cgroup]:
        group = Cgroup.top(f"{self._tag}_toxiproxy", as_slice=False)
        group.create()
        return find_server(connect, self._tag, self._scratch), group
