"""Answers for the services' names, at 127.0.0.11 in each host, where Compose's resolver would be."""

import selectors
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from dnslib import QTYPE, RCODE, RR, A, DNSError, DNSRecord

from testbed.faults.needs import Needs
from testbed.plan import Layout
from testbed.rig.control import Control
from testbed.rig.network.fabric import Host

ADDRESS = "127.0.0.11"
_CODES = {"servfail": RCODE.SERVFAIL, "nxdomain": RCODE.NXDOMAIN}


@dataclass(eq=False)
class Failure:
    sites: list[str]
    mode: str
    lookups: int = 0


class Resolver(ExitStack):
    def __init__(
        self, control: Control, layout: Layout, needs: Needs, services: dict[str, Host], hosts: list[Host]
    ) -> None:
        super().__init__()
        self._sites_that_ask = {site for name in needs.lookups for site in layout.sites_named(name)}
        self.failures: list[Failure] = []
        self._names: dict[str, list[Host]] = {}
        for key, host in services.items():
            for name in (key, layout.copies.get(key, key), *layout.services[key].host_names()):
                self._names.setdefault(name.lower(), []).append(host)
        self._selector = self.enter_context(selectors.DefaultSelector())
        for host in hosts:
            with host.namespace.entered():
                listener = self.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            listener.bind((ADDRESS, 53))
            self._selector.register(listener, selectors.EVENT_READ, (listener, host.site))
        waker, woken = map(self.enter_context, socket.socketpair())
        self._selector.register(woken, selectors.EVENT_READ)
        self.callback(control.spawn(self._serve).join, 1)
        self.callback(waker.close)

    def find(self, name: str, site: str) -> Host | None:
        """A site's own copy of a service, if it has one."""
        hosts = self._names.get(name.lower(), [])
        return min(hosts, key=lambda host: host.site != site, default=None)

    def addresses_for(self, site: str) -> dict[str, str]:
        """The names that a load on `site` need not ask for."""
        may_fail = site in self._sites_that_ask
        found = {name: self.find(name, site) for name in self._names}
        return {name: h.address for name, h in found.items() if h and (h.site == site or not may_fail)}

    def _serve(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.data is None:  # It is being closed.
                    return
                listener, site = key.data
                with suppress(DNSError, OSError):
                    query, client = listener.recvfrom(4096)
                    if (reply := self._answer(DNSRecord.parse(query), site)) is not None:
                        listener.sendto(reply.pack(), client)

    def _answer(self, query: DNSRecord, site: str) -> DNSRecord | None:
        reply = query.reply()
        host = self.find(str(query.q.qname).rstrip("."), site)
        is_local = host is not None and host.site == site
        if failures := [f for f in list(self.failures) if site in f.sites and not is_local]:
            for failure in failures:
                failure.lookups += query.q.qtype == QTYPE.A
            if any(failure.mode == "timeout" for failure in failures):
                return None
            reply.header.rcode = _CODES[failures[-1].mode]
        elif host is None:
            reply.header.rcode = RCODE.NXDOMAIN
        elif query.q.qtype == QTYPE.A:
            reply.add_answer(RR(query.q.qname, QTYPE.A, ttl=5, rdata=A(host.address)))
        return reply
