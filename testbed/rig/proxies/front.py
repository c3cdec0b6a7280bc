"""Puts proxies in front of a service's port, under the service's own address."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from testbed.errors import RigError
from testbed.faults.http import HttpFault
from testbed.faults.proxied import Proxied
from testbed.faults.toxic import Toxic
from testbed.rig.control import Control
from testbed.rig.engine import connect
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.fabric import Fabric, Host
from testbed.rig.proxies.http_proxies import HttpProxies
from testbed.rig.proxies.toxiproxy import find_server, start_server
from testbed.rig.proxies.toxiproxy_client import ToxiproxyClient, set_toxic
from testbed.wire.job import Job

_PROXIES: dict[type, str] = {HttpFault: "http", Toxic: "toxiproxy"}


class Front:
    """Toxiproxy, then the HTTP proxy, then the service. Each is there only if a fault needs it."""

    http: int  # Its number in `Fronts.http`.
    toxiproxy: ToxiproxyClient

    def __init__(self, host: Host) -> None:
        self.host = host

    def packets(self) -> int:
        return self.host.namespace.packets_received("eth0")


class Fronts(ExitStack):
    def __init__(self, control: Control, job: Job, tag: str, scratch: Path) -> None:
        super().__init__()
        self._control, self._condition, self._tag, self._scratch = control, job.condition, tag, scratch
        self._fronts: dict[tuple[str, int | None], Front] = {}
        self.http = self.enter_context(HttpProxies(control))

    def of(self, spec: Proxied) -> list[Front]:
        found = [self._fronts.get((name, spec.port)) for name in self._condition.services_named(spec.service)]
        fronts = [front for front in found if front and hasattr(front, _PROXIES[type(spec)])]
        if not fronts:  # Only `up` can ask for a fault that was not known at the start.
            raise RigError(
                f"no proxy stands before {spec.service}:{spec.port}; give the timeline such a fault too"
            )
        return fronts

    def start(self, fabric: Fabric, hosts: dict[str, Host]) -> None:
        wanted: dict[tuple[str, int], list[Proxied]] = {}
        for spec in (fault.spec for fault in self._condition.faults):
            if isinstance(spec, Proxied) and spec.port is not None:
                for name in self._condition.services_named(spec.service):
                    wanted.setdefault((name, spec.port), []).append(spec)
        for (name, port), specs in wanted.items():
            self._fronts[name, port] = self._build(fabric, hosts[name], port, specs)

    def _build(self, fabric: Fabric, service: Host, port: int, specs: list[Proxied]) -> Front:
        host, back_door = fabric.stand_in(service, port)
        front = Front(host)
        toxics = {spec.type: spec for spec in specs if isinstance(spec, Toxic)}
        upstream = back_door
        if any(isinstance(spec, HttpFault) for spec in specs):
            upstream = "127.0.0.2" if toxics else service.address
            front.http = self.http.add(
                host.namespace, {"host": upstream, "port": port}, {"host": back_door, "port": port}
            )
        if toxics:
            program, group = self._toxiproxy
            front.toxiproxy = start_server(self, self._control, program, host.namespace, group, port)
            front.toxiproxy.create_proxy(f"{service.address}:{port}", f"{upstream}:{port}")
            for toxic in toxics.values():  # An older server lacks some, which is better learnt now.
                set_toxic([front.toxiproxy], "probe", toxic)
                set_toxic([front.toxiproxy], "probe", None)
        return front

    @cached_property
    def _toxiproxy(self) -> tuple[str, Cgroup]:
        group = Cgroup.top(f"{self._tag}_toxiproxy", as_slice=False)
        group.create()
        return find_server(connect, self._tag, self._scratch), group
