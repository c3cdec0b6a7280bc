"""Answers for the services' names, at 127.0.0.11 in each host, where Compose's resolver would be."""

import selectors
import socket
from contextlib import ExitStack, suppress

from dnslib import QTYPE, RCODE, RR, A, DNSError, DNSRecord

from testbed.rig.control import Control
from testbed.rig.network.fabric import Host

ADDRESS = "127.0.0.11"


class Resolver(ExitStack):
    def __init__(self, control: Control, names: dict[str, Host], hosts: list[Host]) -> None:
        super().__init__()
        self._control = control
        self.names = {name.lower(): host for name, host in names.items()}
        self._selector = self.enter_context(selectors.DefaultSelector())
        for host in hosts:
            with host.namespace.entered():
                listener = self.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            listener.bind((ADDRESS, 53))
            self._selector.register(listener, selectors.EVENT_READ, (listener, host.site))
        self.callback(control.spawn(self._serve).join, 1)

    def addresses_for(self, site: str) -> dict[str, str]:
        """The names that a load on `site` need not ask for."""
        return {name: host.address for name, host in self.names.items()}

    def _serve(self) -> None:
        while not self._control.stopped:
            for key, _ in self._selector.select(0.1):
                listener, site = key.data
                with suppress(DNSError, OSError):
                    query, client = listener.recvfrom(4096)
                    listener.sendto(self._answer(DNSRecord.parse(query), site).pack(), client)

    def _answer(self, query: DNSRecord, site: str) -> DNSRecord:
        reply = query.reply()
        host = self.names.get(str(query.q.qname).rstrip(".").lower())
        if host is None:
            reply.header.rcode = RCODE.NXDOMAIN
        elif query.q.qtype == QTYPE.A:
            reply.add_answer(RR(query.q.qname, QTYPE.A, ttl=5, rdata=A(host.address)))
        return reply
