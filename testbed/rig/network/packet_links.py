"""The rig's side of the `packet` engine: TUN devices on the routers, and the process that joins them."""

import fcntl
import os
import struct
from contextlib import ExitStack

from testbed.errors import RigError
from testbed.history.traffic import LinkCounters
from testbed.rig.child import Child, start_module
from testbed.rig.control import Control
from testbed.rig.network.fabric import Fabric, raise_interface
from testbed.rig.network.interface_counters import interface_counters
from testbed.rig.network.link_state import LinkState
from testbed.rig.network.namespace import Namespace
from testbed.spec.links import Link
from testbed.spec.traces import Trace
from testbed.wire.links import EngineAnswer, EngineOrder, EngineSetup, LinkSettings, TracePoints

_TUNSETIFF = 0x400454CA
_TUN_WITHOUT_HEADER = 0x0001 | 0x1000
_KERNEL_QUEUE = 10_000


def open_tun(router: Namespace, interface: str) -> int:
    with router.netlink() as route:
        try:
            descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        except OSError as error:
            raise RigError(f"cannot open /dev/net/tun: {error.strerror}; try `modprobe tun`") from error
        fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH22x", interface.encode(), _TUN_WITHOUT_HEADER))
        raise_interface(route, interface, txqlen=_KERNEL_QUEUE)
    return descriptor


class PacketLinks(ExitStack):
    def __init__(self, control: Control, fabric: Fabric, links: dict[str, Link]) -> None:
        super().__init__()
        self._control, self._fabric, self._links = control, fabric, links
        self._interfaces = {name: f"tun{number}" for number, name in enumerate(links)}

    def start(self, seed: int) -> None:
        devices = {
            name: (self._open_device(name, link.near), self._open_device(name, link.far))
            for name, link in self._links.items()
        }
        self._engine = Child[EngineSetup | EngineOrder, EngineAnswer](
            self._control,
            "link engine",
            start_module(
                "testbed.rig.network.packet_engine",
                descriptors=[d for pair in devices.values() for d in pair],
            ),
            priority=-20,
        )
        self.callback(self._engine.close)
        self._engine.send({"seed": seed, "devices": devices})
        self._engine.receive()

    def _open_device(self, link: str, site: str) -> int:
        descriptor = open_tun(self._fabric.routers[site], self._interfaces[link])
        self.callback(os.close, descriptor)
        self._fabric.route_over(link, site, self._interfaces[link])
        return descriptor

    def ends(self, link: str) -> list[tuple[str, str]]:
        return [(site, self._interfaces[link]) for site in (self._links[link].near, self._links[link].far)]

    def apply(self, states: dict[str, LinkState]) -> None:
        alike: dict[LinkState, list[str]] = {}
        for link, state in states.items():
            alike.setdefault(state, []).append(link)
        settings = [
            LinkSettings(links=links, up=state.up, down=state.down, radio=state.radio, carrier=state.carrier)
            for state, links in alike.items()
        ]
        self._engine.ask({"do": "change", "settings": settings})

    def add_traces(self, traces: dict[str, Trace]) -> None:
        points = {key: TracePoints(times=t.times, rates=t.rates, rtts=t.rtts) for key, t in traces.items()}
        self._engine.ask({"do": "add_traces", "traces": points})

    def restart_traces(self, origin: float) -> None:
        self._engine.ask({"do": "restart_traces", "origin": origin})

    def read(self, links: list[str]) -> dict[str, LinkCounters]:
        counters = self._engine.ask({"do": "read", "links": links})
        sites = {site for link in links for site, _ in self.ends(link)}
        kernel = {site: interface_counters(self._fabric.routers[site]) for site in sites}
        for link in links:
            counters[link]["overrun"] += sum(
                kernel[site][end].unsent_packets for site, end in self.ends(link)
            )
        return counters
