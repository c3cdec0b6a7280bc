"""One link of the `tc` engine: namespaces in a row between two routers, each with a netem queue each way.

No queue is on a router, where it would meet TCP's 64 kB super-packets and take each for one packet.
"""

import errno
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise

from testbed.errors import RigError
from testbed.history.traffic import DirectionCounters, LinkCounters
from testbed.rig.network.fabric import Fabric, await_carrier, raise_interface
from testbed.rig.network.interface_counters import InterfaceCounters, interface_counters
from testbed.rig.network.link_state import LinkState
from testbed.rig.network.namespace import Namespace
from testbed.rig.network.tc_netem import ETHERNET_HEADER, Netem, netlink_socket, read_queues, set_netem
from testbed.rig.network.tc_stages import Stages, drop_reasons, stages_of
from testbed.spec.carrier import LARGEST_MTU
from testbed.spec.links import Link
from testbed.wire.links import ShaperSettings

_OPPOSITE = {"up": "down", "down": "up"}
_FORWARDING = {
    "ipv6.conf.default.disable_ipv6": 1,
    "ipv4.ip_forward": 1,
    "ipv4.conf.all.rp_filter": 0,
    "ipv4.conf.default.rp_filter": 0,
}
# With no ARP, which would cross the queues, an interface sends to its own address: so all have the same.
_NO_ARP = 0x80
_END = {"address": "02:00:00:00:00:01", "gso_max_segs": 1}
_TABLES = {"up": 1, "down": 2}
_LINK_SCOPE = 253


Counters = Callable[[Namespace], dict[str, InterfaceCounters]]


class TcChain(ExitStack):
    """In each namespace of the chain, an interface is named for the direction in which it sends.

    A change has three steps, so that many chains can take the middle one together.
    """

    def __init__(self, fabric: Fabric, name: str, link: Link, interface: str) -> None:
        super().__init__()
        self._fabric, self._name, self._link, self.interface = fabric, name, link, interface
        self._routers = {"up": fabric.routers[link.near], "down": fabric.routers[link.far]}
        self._hops = [fabric.new_namespace() for _ in Stages._fields]
        self._netlinks: dict[Namespace, socket.socket] = {}
        self._indexes: dict[tuple[Namespace, str], int] = {}
        self._shapers = dict.fromkeys(_OPPOSITE, ShaperSettings())
        self._netems: dict[tuple[Namespace, str], Netem] = {}
        self._counted: Counter[tuple[Namespace, str]] = Counter()
        self._dropped: dict[str, Counter[str]] = {direction: Counter() for direction in _OPPOSITE}
        self._narrow = False
        self._refused = dict.fromkeys(_OPPOSITE, 0)
        self._coming = self._shapers
        self._changes: dict[tuple[Namespace, str], Netem] = {}

    def build(self) -> None:
        self._join()
        for site in (self._link.near, self._link.far):
            self._fabric.route_over(self._name, site, self.interface)
        for hop in self._hops:
            with hop.entered():
                self._netlinks[hop] = netlink_socket()
            self.callback(self._netlinks[hop].close)

    def _join(self) -> None:
        for hop in self._hops:
            hop.configure(_FORWARDING)
        for near, far in pairwise([self._routers["up"], *self._hops, self._routers["down"]]):
            names = (
                "up" if near in self._hops else self.interface,
                "down" if far in self._hops else self.interface,
            )
            with near.netlink() as route:
                peer = {"ifname": names[1], "net_ns_fd": far.descriptor} | _END
                route.link("add", ifname=names[0], kind="veth", peer=peer, **_END)
        for router in self._routers.values():
            with router.netlink() as route:
                route.link("set", index=raise_interface(route, self.interface), flags=_NO_ARP, change=_NO_ARP)
        for hop in self._hops:
            with hop.netlink() as route:
                for direction, table in _TABLES.items():
                    index = self._indexes[hop, direction] = raise_interface(route, direction)
                    route.link("set", index=index, flags=_NO_ARP, change=_NO_ARP)
                    route.route("add", dst="0.0.0.0/0", oif=index, table=table, scope=_LINK_SCOPE)
                    route.rule("add", iifname=_OPPOSITE[direction], table=table, priority=table)
        for router in self._routers.values():
            with router.netlink() as route:
                await_carrier(route, self.interface)

    def _along(self, direction: str) -> list[Namespace]:
        return self._hops if direction == "up" else self._hops[::-1]

    def prepare(self, state: LinkState) -> None:
        self._count_drops()
        if (narrow := state.mtu < LARGEST_MTU) != self._narrow:
            self._count_refused(interface_counters)
            self._narrow = narrow
        self._coming = {"up": state.up, "down": state.down}
        # Drops are counted after the fact, so those around the instant of a change go to the outage, if any.
        self._shapers = self._shapers | {way: shaper for way, shaper in self._coming.items() if shaper.outage}
        self._changes = {
            (hop, direction): netem
            for direction, shaper in self._coming.items()
            for hop, netem in zip(self._along(direction), stages_of(shaper), strict=True)
            if self._netems.get((hop, direction)) != netem
        }

    def change(self) -> None:
        for (hop, direction), netem in self._changes.items():
            try:
                set_netem(self._netlinks[hop], self._indexes[hop, direction], netem)
            except OSError as error:
                if error.errno == errno.ENOENT:
                    raise RigError(
                        f"the link {self._name} has `engine: tc`, but this kernel has no netem; use "
                        "`engine: packet`, which needs none, or try `modprobe sch_netem`"
                    ) from error
                raise RigError(f"netem refused the settings of the link {self._name}: {error}") from error
            self._netems[hop, direction] = netem

    def confirm(self) -> None:
        self._count_drops()
        self._shapers = self._coming

    def _count_drops(self) -> None:
        """It also checks that each queue is as it was set."""
        queues = {hop: read_queues(netlink) for hop, netlink in self._netlinks.items()}
        for direction, shaper in self._shapers.items():
            for hop, reason in zip(self._along(direction), drop_reasons(shaper), strict=True):
                taken, total = queues[hop].get(self._indexes[hop, direction], (None, 0))
                if taken != (netem := self._netems.get((hop, direction))):
                    raise RigError(f"the link {self._name} was set to {netem}, but reads back as {taken}")
                self._dropped[direction][reason] += (total - self._counted[hop, direction]) % 2**32
                self._counted[hop, direction] = total

    def _count_refused(self, counters_of: Counters) -> None:
        """The far router refuses what was already on its way when the MTU fell."""
        for direction, counted in self._refused.items():
            last_hop = self._along(direction)[-1]
            refused = self._refused[direction] = counters_of(last_hop)[direction].unsent_packets
            self._dropped[direction]["mtu" if self._narrow else "overrun"] += refused - counted

    def read(self, counters_of: Counters) -> LinkCounters:
        """The kernel does not say how late its timers fire, so lateness reads as none."""
        self._count_drops()
        self._count_refused(counters_of)
        report: dict[str, DirectionCounters] = {}
        overrun = 0
        ends = {way: counters_of(router)[self.interface] for way, router in self._routers.items()}
        for direction, shaper in self._shapers.items():
            sender, receiver = ends[direction], ends[_OPPOSITE[direction]]
            report[direction] = {
                "capacity": 0 if shaper.outage or shaper.loss == 1 else shaper.rate,
                "offered_packets": sender.sent_packets,
                "offered_bytes": sender.sent_bytes - ETHERNET_HEADER * sender.sent_packets,
                "delivered_packets": receiver.received_packets,
                "delivered_bytes": receiver.received_bytes - ETHERNET_HEADER * receiver.received_packets,
                "dropped": +self._dropped[direction],
            }
            between = [counters_of(hop)[direction] for hop in self._along(direction)[:-1]]
            overrun += sum(counters.unsent_packets for counters in (sender, *between))
            overrun += self._dropped[direction]["overrun"]
        return LinkCounters(
            up=report["up"], down=report["down"], late_max=0.0, late_total=0.0, overrun=overrun
        )
