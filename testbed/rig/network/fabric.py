"""A router for each site, and a routed veth pair to each of its hosts."""

import errno
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Network
from socket import IPPROTO_ICMP, IPPROTO_TCP
from typing import Any

from pyroute2 import NetlinkError

from testbed.errors import RigError
from testbed.plan import Layout
from testbed.rig.network.namespace import Namespace
from testbed.spec.topology import paths_from

# IPv6 would send its own packets over the links; loopback keeps it, for services that bind ::1.
_QUIET = {"ipv6.conf.default.disable_ipv6": 1}
_HOST_SETTINGS = _QUIET | {"ipv4.tcp_no_metrics_save": 1}
# A generator that opens a connection for each request must not run out of ports.
GENERATOR_SETTINGS = {"ipv4.tcp_tw_reuse": 1, "ipv4.tcp_max_tw_buckets": 10_000}
_ROUTER_SETTINGS = _QUIET | {
    "ipv4.ip_forward": 1,
    "ipv4.conf.all.rp_filter": 0,
    "ipv4.conf.default.rp_filter": 0,
    "ipv4.icmp_ratelimit": 0,
}
OWN_ADDRESSES = IPv4Network("10.200.0.0/16")
_ANYWHERE = "0.0.0.0/0"
_LINK_SCOPE, _HOST_SCOPE, _LOCAL_TABLE = 253, 254, 255
_CARRIER_DEADLINE = 30
_STEERING = 30_000  # A rule's priority: before the main table's.


@dataclass(frozen=True)
class Host:
    site: str
    address: str
    namespace: Namespace
    port: int  # Its interface's index on the router.


class Fabric(ExitStack):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._layout = layout
        self._numbers = {site: number for number, site in enumerate(layout.sites)}
        self.hosts: list[Host] = []
        self._addresses: Counter[str] = Counter()
        self._silences: Counter[str] = Counter()
        self._silencing = threading.Lock()
        self.routers = {site: self.new_namespace() for site in layout.sites}
        for site, router in self.routers.items():
            router.configure(_ROUTER_SETTINGS)
            with router.netlink() as route:
                route.link("set", index=1, state="up")
                route.addr("add", index=1, address=self.gateway(site), prefixlen=32)
                route.route("add", dst=self.subnet(site), type="unreachable")  # Or it would go round.
                if layout.way_out(site) == site:
                    _stand_for_the_internet(route)

    def new_namespace(self) -> Namespace:
        namespace = Namespace.new()
        self.callback(namespace.close)
        return namespace

    def gateway(self, site: str) -> str:
        return f"10.200.{self._numbers[site]}.1"

    def _new_address(self, site: str) -> str:
        self._addresses[site] += 1
        if self._addresses[site] > 253:
            raise RigError(f"the site {site} needs more than 253 addresses")
        return f"10.200.{self._numbers[site]}.{self._addresses[site] + 1}"

    def add_host(self, site: str, namespace: Namespace | None = None) -> Host:
        namespace = namespace or self.new_namespace()
        address = self._new_address(site)
        number = address.rpartition(".")[2]
        namespace.configure(_HOST_SETTINGS)
        peer: dict[str, Any] = {"ifname": "eth0", "net_ns_fd": namespace.descriptor}
        with self.routers[site].netlink() as router, namespace.netlink() as route:
            router.link("add", ifname=f"host{number}", kind="veth", peer=peer)
            port = raise_interface(router, f"host{number}")
            router.route("add", dst=f"{address}/32", oif=port, scope=_LINK_SCOPE)
            route.link("set", index=1, state="up")
            index = raise_interface(route, "eth0")
            route.addr("add", index=index, address=address, prefixlen=32)
            route.route("add", dst=f"{self.gateway(site)}/32", oif=index, scope=_LINK_SCOPE)
            self._add_routes(route, site)
            await_carrier(router, f"host{number}")
        self.hosts.append(Host(site, address, namespace, port))
        return self.hosts[-1]

    def stand_in(self, service: Host, port: int) -> tuple[Host, str]:
        """A new host that gets what is sent to `port` of `service`, and an address that still reaches it."""
        host, back_door = self.add_host(service.site), self._new_address(service.site)
        for namespace, address in ((host.namespace, service.address), (service.namespace, back_door)):
            with namespace.netlink() as route:
                route.addr("add", index=raise_interface(route, "eth0"), address=address, prefixlen=32)
        table, whole = 1000 + host.port, {"dst": service.address, "dst_len": 32}
        with self.routers[service.site].netlink() as route:
            route.route("add", dst=f"{back_door}/32", oif=service.port, scope=_LINK_SCOPE)
            route.route("add", dst=f"{service.address}/32", oif=host.port, scope=_LINK_SCOPE, table=table)
            # With ICMP, the stand-in also learns of a link's smaller MTU.
            for match in (
                {"ip_proto": IPPROTO_TCP, "dport_range": f"{port}:{port}"},
                {"ip_proto": IPPROTO_ICMP},
            ):
                route.rule("add", table=table, priority=_STEERING, **whole, **match)
        return host, back_door

    @contextmanager
    def silenced(self, sites: list[str]) -> Iterator[None]:
        """The sites' routers drop everything, and tell nobody."""
        self._count_silence(sites, 1)
        for host in self.hosts:
            if host.site in sites:  # Or a dead service's sockets would send their FIN once the site is back.
                host.namespace.configure({"ipv4.tcp_orphan_retries": 1})
        yield
        self._count_silence(sites, -1)

    def _count_silence(self, sites: list[str], change: int) -> None:
        with self._silencing:
            for site in sites:
                self._silences[site] += change
                self.routers[site].configure({"ipv4.ip_forward": int(not self._silences[site])})

    def _add_routes(self, route: Any, site: str) -> None:
        """Congestion control is set on routes, since the kernel refuses the sysctl inside a namespace."""
        links = self._layout.links
        algorithms = {_ANYWHERE: "cubic"}
        for other, path in paths_from(site, links).items():
            chosen = [links[name].congestion for name in path if links[name].congestion != "cubic"]
            if chosen:
                algorithms[self.subnet(other)] = chosen[0]
        for subnet, algorithm in algorithms.items():
            try:
                route.route("add", dst=subnet, gateway=self.gateway(site), metrics={"cc_algo": algorithm})
            except NetlinkError as error:
                if error.code != errno.EINVAL:
                    raise
                raise RigError(f"this kernel has no TCP congestion control named {algorithm!r}") from error
        held = [entry.get(("metrics", "cc_algo")) for entry in route.route("dump")]
        if not set(algorithms.values()) <= set(held):
            raise RigError("TCP's congestion control could not be set on a route")

    def subnet(self, site: str) -> str:
        return f"10.200.{self._numbers[site]}.0/24"

    def route_over(self, link: str, site: str, interface: str, via: str | None = None) -> None:
        """Sends what `site` has for the sites beyond `link` out of `interface`."""
        with self.routers[site].netlink() as route:
            index = raise_interface(route, interface)
            hop = {"scope": _LINK_SCOPE} if via is None else {"gateway": via}
            if via is not None:
                route.route("add", dst=f"{via}/32", oif=index, scope=_LINK_SCOPE)
            for other, path in paths_from(site, self._layout.links).items():
                if path[:1] == [link]:
                    route.route("add", dst=self.subnet(other), oif=index, **hop)
                    if other == self._layout.way_out(site):
                        route.route("add", dst=_ANYWHERE, oif=index, **hop)


def _stand_for_the_internet(route: Any) -> None:
    """The router takes every address beyond the run for its own, and so refuses each connection to one."""
    route.route("add", dst=str(OWN_ADDRESSES), type="throw", table=_LOCAL_TABLE)
    route.route("add", dst=_ANYWHERE, type="local", oif=1, scope=_HOST_SCOPE, table=_LOCAL_TABLE)


def raise_interface(route: Any, name: str, **settings: int) -> int:
    index: int = route.link("get", ifname=name)[0]["index"]
    route.link("set", index=index, state="up", **settings)
    return index


def await_carrier(route: Any, name: str) -> None:
    """The end of a veth pair that was raised first drops what it sends, until the kernel sees its peer."""
    deadline = time.monotonic() + _CARRIER_DEADLINE
    while route.link("get", ifname=name)[0].get("operstate") != "UP":
        if time.monotonic() > deadline:
            raise RigError(f"the kernel did not bring up the interface {name}")
        time.sleep(0.002)
