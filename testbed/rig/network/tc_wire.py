"""One link of the `tc` engine: namespaces in a row between two routers, each with a netem queue each way.

No queue is on a router, where it would meet TCP's 64 kB super-packets and take each for one packet.
"""

import errno
from collections import Counter
from itertools import pairwise

from pyroute2 import NetlinkError

from testbed.errors import RigError
from testbed.history.traffic import DirectionCounters, LinkCounters
from testbed.rig.network.fabric import Fabric, raise_interface
from testbed.rig.network.interface_counters import interface_counters
from testbed.rig.network.link_state import LinkState
from testbed.rig.network.namespace import Namespace
from testbed.rig.network.tc_netem import ETHERNET_HEADER, Netem, read_drops, read_netem, set_netem
from testbed.rig.network.tc_stages import Stages, drop_reasons, stages_of
from testbed.spec.links import LARGEST_MTU, Link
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


class TcWire:
    """In each namespace of the chain, an interface is named for the direction in which it sends."""

    def __init__(self, fabric: Fabric, name: str, link: Link, interface: str) -> None:
        self._name, self.interface = name, interface
        self._routers = {"up": fabric.routers[link.near], "down": fabric.routers[link.far]}
        self._hops = [fabric.new_namespace() for _ in Stages._fields]
        self._indexes: dict[tuple[Namespace, str], int] = {}
        self._shapers = dict.fromkeys(_OPPOSITE, ShaperSettings())
        self._netems: dict[tuple[Namespace, str], Netem] = {}
        self._counted: Counter[tuple[Namespace, str]] = Counter()
        self._dropped: dict[str, Counter[str]] = {direction: Counter() for direction in _OPPOSITE}
        self._narrow = False
        self._refused = dict.fromkeys(_OPPOSITE, 0)
        self._join()
        for site in (link.near, link.far):
            fabric.route_over(name, site, interface)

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

    def _along(self, direction: str) -> list[Namespace]:
        return self._hops if direction == "up" else self._hops[::-1]

    def apply(self, state: LinkState) -> None:
        shapers = {"up": state.up, "down": state.down}
        # Drops are counted after the fact, so those at the instant of a change go to the outage, if any.
        self._count_drops()
        self._shapers |= {direction: shaper for direction, shaper in shapers.items() if shaper.outage}
        for direction, shaper in shapers.items():
            for hop, netem in zip(self._along(direction), stages_of(shaper), strict=True):
                if self._netems.get((hop, direction)) != netem:
                    self._set(hop, direction, netem)
        if any(shaper.outage for shaper in self._shapers.values()):
            self._count_drops()
        self._shapers, self._narrow = shapers, state.mtu < LARGEST_MTU

    def _set(self, hop: Namespace, direction: str, netem: Netem) -> None:
        index = self._indexes[hop, direction]
        with hop.netlink() as route:
            try:
                set_netem(route, index, netem)
            except NetlinkError as error:
                if error.code == errno.ENOENT:
                    raise RigError(
                        f"the link {self._name} has `engine: tc`, but this kernel has no netem; use "
                        "`engine: packet`, which needs none, or try `modprobe sch_netem`"
                    ) from error
                raise RigError(f"netem refused the settings of the link {self._name}: {error}") from error
            if (taken := read_netem(route, index)) != netem:
                raise RigError(f"the link {self._name} was set to {netem}, but reads back as {taken}")
        self._netems[hop, direction] = netem

    def _count_drops(self) -> None:
        drops = {}
        for hop in self._hops:
            with hop.netlink() as route:
                drops[hop] = read_drops(route)
        for direction, shaper in self._shapers.items():
            for hop, reason in zip(self._along(direction), drop_reasons(shaper), strict=True):
                total = drops[hop].get(self._indexes[hop, direction], 0)
                self._dropped[direction][reason] += (total - self._counted[hop, direction]) % 2**32
                self._counted[hop, direction] = total
            # The far router refuses what was already on its way when the MTU fell.
            refused = interface_counters(self._along(direction)[-1])[direction].unsent_packets
            self._dropped[direction]["mtu" if self._narrow else "overrun"] += (
                refused - self._refused[direction]
            )
            self._refused[direction] = refused

    def read(self) -> LinkCounters:
        """The kernel does not say how late its timers fire, so lateness reads as none."""
        self._count_drops()
        report: dict[str, DirectionCounters] = {}
        overrun = 0
        ends = {way: interface_counters(router)[self.interface] for way, router in self._routers.items()}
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
            between = [interface_counters(hop)[direction] for hop in self._along(direction)[:-1]]
            overrun += sum(counters.unsent_packets for counters in (sender, *between))
            overrun += self._dropped[direction]["overrun"]
        return LinkCounters(
            up=report["up"], down=report["down"], late_max=0.0, late_total=0.0, overrun=overrun
        )
