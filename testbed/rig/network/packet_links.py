"""The rig's side of the `packet` engine: TUN devices on the routers, and the process that joins them."""

import fcntl
import os
import struct
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

from testbed.errors import RigError
from testbed.rig.child import Child, start_module
from testbed.rig.control import Control
from testbed.rig.network.fabric import Fabric, raise_interface
from testbed.rig.network.interface_counters import interface_counters
from testbed.rig.network.link_state import LinkState
from testbed.rig.network.namespace import Namespace
from testbed.spec.links import Link
from testbed.spec.traces import Trace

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

    def start(self, seed: int, traces: dict[str, Trace]) -> None:
        devices = {
            name: [self._open_device(name, site) for site in (link.near, link.far)]
            for name, link in self._links.items()
        }
        self._engine = Child[Any, Any](
            self._control,
            "link engine",
            start_module(
                "testbed.rig.network.packet_engine",
                descriptors=[d for pair in devices.values() for d in pair],
            ),
            priority=-20,
        )
        self.callback(self._engine.close)
        recorded = {key: trace.model_dump() for key, trace in traces.items()}
        self._engine.send({"seed": seed, "devices": devices, "traces": recorded})
        self._engine.receive()

    def _open_device(self, link: str, site: str) -> int:
        descriptor = open_tun(self._fabric.routers[site], self._interfaces[link])
        self.callback(os.close, descriptor)
        self._fabric.route_over(link, site, self._interfaces[link])
        return descriptor

    def ends(self, link: str) -> list[tuple[str, str]]:
        return [(site, self._interfaces[link]) for site in (self._links[link].near, self._links[link].far)]

    def apply(self, link: str, state: LinkState) -> None:
        wanted = {"up": asdict(state.up), "down": asdict(state.down)}
        radio = asdict(state.radio) if state.radio else None
        if self._engine.ask({"link": link, "settings": wanted, "radio": radio}) != wanted:
            raise RigError(f"the link {link} did not take its settings")

    def restart_traces(self, origin: float) -> None:
        self._engine.ask({"origin": origin})

    def read(self, link: str) -> dict[str, Any]:
        report: dict[str, Any] = self._engine.ask({"link": link})
        for site, interface in self.ends(link):
            report["overrun"] += interface_counters(self._fabric.routers[site])[interface].unsent_packets
        return report
