"""The links of a running condition, whichever engine carries each."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import Protocol

from testbed.faults.occurrence import Fault
from testbed.history.traffic import LinkCounters, TrafficEvent
from testbed.rig.control import Control
from testbed.rig.network.fabric import Fabric
from testbed.rig.network.link_state import LinkState, link_state
from testbed.rig.network.packet_links import PacketLinks
from testbed.rig.network.tc_links import TcLinks
from testbed.spec.carrier import LARGEST_MTU, Carrier
from testbed.spec.links import Link, Shape
from testbed.spec.traces import Trace


class LinkEngine(Protocol):
    def start(self, seed: int) -> None: ...
    def close(self) -> None: ...
    def apply(self, states: dict[str, LinkState]) -> None: ...
    def read(self, links: list[str]) -> dict[str, LinkCounters]: ...
    def add_traces(self, traces: dict[str, Trace]) -> None: ...
    def restart_traces(self, origin: float) -> None: ...

    def ends(self, link: str) -> list[tuple[str, str]]:
        """The site and the interface at each end."""


_ENGINES: dict[str, Callable[[Control, Fabric, dict[str, Link]], LinkEngine]] = {
    "packet": PacketLinks,
    "tc": TcLinks,
}


class Links(ExitStack):
    """Each engine gets one order for all the links that a call names."""

    def __init__(
        self,
        control: Control,
        fabric: Fabric,
        links: dict[str, Link],
        traces: dict[str, Trace],
        seed: int,
        tracked: Collection[str] = (),
    ) -> None:
        """The connections on `tracked` links are followed from the start, for a fault to forget them."""
        super().__init__()
        self._control, self._fabric, self._links, self._seed = control, fabric, links, seed
        self._traces = dict(traces)
        self._tracked = {key for name in tracked for key in self.named(name)}
        self._engines: dict[str, LinkEngine] = {}
        self._active: dict[str, list[Fault]] = {name: [] for name in links}
        self._mtus = dict.fromkeys(links, LARGEST_MTU)
        self._changing = threading.RLock()

    def start(self) -> None:
        for kind, make in _ENGINES.items():
            links = {name: link for name, link in self._links.items() if link.engine == kind}
            if links:
                engine = self._engines[kind] = make(self._control, self._fabric, links)
                self.callback(engine.close)
                engine.start(self._seed)
                engine.add_traces(self._traces)
        self.restart_traces(self._control.now())
        self.shape()

    def add_traces(self, traces: dict[str, Trace]) -> None:
        """They count from the same origin as the others. One that is already known plays on undisturbed."""
        with self._changing:
            new = {key: trace for key, trace in traces.items() if key not in self._traces}
            for engine in self._engines.values():
                engine.add_traces(new)
            self._traces |= new

    def restart_traces(self, t: float) -> None:
        for engine in self._engines.values():
            engine.restart_traces(self._control.origin + t)

    def shape(self, *, shaped: bool = True) -> None:
        with self._changing:
            self._apply(list(self._links), None if shaped else Shape())

    def named(self, name: str) -> list[str]:
        """The link of that name, or all of its copies."""
        return [key for key, link in self._links.items() if name in (key, link.group)]

    def set_active(self, names: list[str], fault: Fault, active: bool) -> list[TrafficEvent]:
        with self._changing:
            for name in names:
                (self._active[name].append if active else self._active[name].remove)(fault)
            self._apply(names)
            return self.sample(names)

    def _by_engine(self, names: list[str]) -> Iterator[tuple[LinkEngine, list[str]]]:
        for kind, engine in self._engines.items():
            if carried := [name for name in names if self._links[name].engine == kind]:
                yield engine, carried

    def _apply(self, names: list[str], shape: Shape | None = None) -> None:
        states = self._states(names, shape)
        for engine, carried in self._by_engine(names):
            engine.apply({name: states[name] for name in carried})
        self._set_mtus({name: state.mtu for name, state in states.items() if state.mtu != self._mtus[name]})

    def _states(self, names: list[str], shape: Shape | None) -> dict[str, LinkState]:
        """A run of copies that are alike is worked out once."""

        def causes(name: str) -> tuple[Shape, list[Fault], Carrier | None]:
            link = self._links[name]
            has_carrier = name in self._tracked or link.carrier != Carrier()
            carrier = link.carrier if shape is None else Carrier()
            return shape or link.shape, self._active[name], carrier if has_carrier else None

        states: dict[str, LinkState] = {}
        for (own, active, carrier), alike in groupby(names, causes):
            states |= dict.fromkeys(alike, link_state(own, active, self._traces, carrier))
        return states

    def _set_mtus(self, mtus: dict[str, int]) -> None:
        for name, mtu in mtus.items():
            for site, interface in self._engines[self._links[name].engine].ends(name):
                self._fabric.routers[site].set_mtu(interface, mtu)
            self._mtus[name] = mtu
        if mtus:
            for host in self._fabric.hosts:  # Or they would remember the smaller size for ten minutes.
                host.namespace.configure({"ipv4.route.flush": 1})

    def sample(self, names: list[str]) -> list[TrafficEvent]:
        events: list[TrafficEvent] = []
        with self._changing:
            for engine, carried in self._by_engine(names):
                read, t = engine.read(carried), self._control.now()
                events += [{"type": "traffic", "t": t, "link": name, **read[name]} for name in carried]
            for event in events:
                self._control.emit(event)
        return events

    def sample_all(self) -> None:
        self.sample(list(self._links))
