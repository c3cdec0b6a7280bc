"""The links of a running condition, whichever engine carries each."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol, cast

from testbed.faults.occurrence import Fault
from testbed.history.traffic import TrafficEvent
from testbed.rig.control import Control
from testbed.rig.network.fabric import Fabric, raise_interface
from testbed.rig.network.link_state import LinkState, link_state
from testbed.rig.network.packet_links import PacketLinks
from testbed.rig.network.tc_links import TcLinks
from testbed.spec.links import LARGEST_MTU, Link, Shape
from testbed.spec.traces import Trace
from testbed.wire.job import Job


class LinkEngine(Protocol):
    def start(self, seed: int, traces: dict[str, Trace]) -> None: ...
    def close(self) -> None: ...
    def apply(self, link: str, state: LinkState) -> None: ...
    def read(self, link: str) -> dict[str, Any]: ...
    def restart_traces(self, origin: float) -> None: ...

    def ends(self, link: str) -> list[tuple[str, str]]:
        """The site and the interface at each end."""


_ENGINES: dict[str, Callable[[Control, Fabric, dict[str, Link]], LinkEngine]] = {
    "packet": PacketLinks,
    "tc": TcLinks,
}


class Links(ExitStack):
    def __init__(self, control: Control, fabric: Fabric, job: Job) -> None:
        super().__init__()
        self._control, self._fabric, self._job = control, fabric, job
        self._links = job.condition.links
        self._engines: dict[str, LinkEngine] = {}
        self._active: dict[str, list[Fault]] = {name: [] for name in self._links}
        self._mtus = dict.fromkeys(self._links, LARGEST_MTU)
        self._changing = threading.RLock()

    def start(self) -> None:
        for kind, make in _ENGINES.items():
            links = {name: link for name, link in self._links.items() if link.engine == kind}
            if links:
                engine = self._engines[kind] = make(self._control, self._fabric, links)
                self.callback(engine.close)
                engine.start(self._job.seed, self._job.traces)
        self.restart_traces(self._control.now())
        self.shape()

    def shape(self, *, shaped: bool = True) -> None:
        for name in self._links:
            self._apply(name, None if shaped else Shape())

    def restart_traces(self, t: float) -> None:
        for engine in self._engines.values():
            engine.restart_traces(self._control.origin + t)

    def named(self, name: str) -> list[str]:
        """The link of that name, or all of its copies."""
        return [key for key, link in self._links.items() if name in (key, link.group)]

    def set_active(self, name: str, fault: Fault, active: bool) -> TrafficEvent:
        with self._changing:
            (self._active[name].append if active else self._active[name].remove)(fault)
            self._apply(name)
            return self.sample(name)

    def _apply(self, name: str, shape: Shape | None = None) -> None:
        link = self._links[name]
        engine = self._engines[link.engine]
        state = link_state(shape or link.shape, self._active[name], self._job.traces)
        engine.apply(name, state)
        if state.mtu != self._mtus[name]:
            self._mtus[name] = state.mtu
            for site, interface in engine.ends(name):
                with self._fabric.routers[site].netlink() as route:
                    raise_interface(route, interface, mtu=state.mtu)
            for host in self._fabric.hosts:  # Or they would remember the smaller size for ten minutes.
                host.namespace.configure({"ipv4.route.flush": 1})

    def sample(self, name: str) -> TrafficEvent:
        with self._changing:
            report = self._engines[self._links[name].engine].read(name)
            event = cast(TrafficEvent, {"type": "traffic", "t": self._control.now(), "link": name} | report)
            self._control.emit(event)
            return event

    def sample_all(self) -> None:
        for name in self._links:
            self.sample(name)
