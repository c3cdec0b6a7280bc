"""Notes each bare address beyond the run that a service sends to. It watches routers, ahead of any link."""

import selectors
import socket
import struct
from collections import defaultdict
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address

from testbed.rig.control import Control
from testbed.rig.network.fabric import OWN_ADDRESSES, Fabric, Host
from testbed.rig.network.packet_filter import attach_filter
from testbed.spec.topology import NOWHERE

_IPV4, _IP_HEADER, _FIRST_MULTICAST = 0x0800, 20, 224 << 24
_MOST_FOR_A_SERVICE = 100
_LOOKING, _BATCH = 0.1, 256
_FILTER = b"".join(
    struct.pack("HBBI", *instruction)
    for instruction in (
        (0x20, 0, 0, 16),  # The destination.
        (0x35, 4, 0, _FIRST_MULTICAST),
        (0x15, 3, 0, int(IPv4Address(NOWHERE))),  # The lookup has named that host already.
        (0x54, 0, 0, int(OWN_ADDRESSES.netmask)),
        (0x15, 1, 0, int(OWN_ADDRESSES.network_address)),
        (0x06, 0, 0, _IP_HEADER),
        (0x06, 0, 0, 0),
    )
)


class UndeclaredWatch(ExitStack):
    def __init__(self, control: Control, fabric: Fabric, services: dict[str, Host]) -> None:
        super().__init__()
        self._control = control
        self._callers = {socket.inet_aton(host.address): name for name, host in services.items()}
        self._noted: dict[str, set[str]] = defaultdict(set)
        self._selector = self.enter_context(selectors.DefaultSelector())
        for site in dict.fromkeys(host.site for host in services.values()):
            with fabric.routers[site].entered():
                tap = self.enter_context(
                    socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_IPV4))
                )
            attach_filter(tap, _FILTER)
            tap.setblocking(False)
            self._selector.register(tap, selectors.EVENT_READ, tap)
        self.callback(control.spawn(self._watch).join, 2)

    def _watch(self) -> None:
        """In batches, so that a flood costs the rig little."""
        try:
            while True:
                self._control.sleep(_LOOKING)
                self._look()
        finally:
            self._look()

    def _look(self) -> None:
        for key, _ in self._selector.select(0):
            with suppress(OSError):  # Until it is empty.
                for _ in range(_BATCH):
                    header = key.data.recv(_IP_HEADER)
                    if caller := self._callers.get(header[12:16]):
                        self._note(caller, socket.inet_ntoa(header[16:20]))

    def _note(self, caller: str, address: str) -> None:
        noted = self._noted[caller]
        if address not in noted and len(noted) < _MOST_FOR_A_SERVICE:
            noted.add(address)
            now = self._control.now()
            self._control.emit({"type": "undeclared_address", "t": now, "caller": caller, "address": address})
