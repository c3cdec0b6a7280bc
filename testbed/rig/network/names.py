"""What each name stands for, and which site knows it."""

from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from dnslib import QTYPE, RCODE, RR, A, DNSRecord

from testbed.history.names import LookupEnding
from testbed.plan import Layout
from testbed.rig.network.fabric import Host
from testbed.spec.topology import NOWHERE

NO_DOMAIN = "invalid"
_NOT_PUBLIC = ("arpa", "home", "internal", "lan", "local", "localdomain")
_ID_SIZE = 2


class Answer(NamedTuple):
    """To one question. Messages are kept without the id that opens them."""

    name: str
    kind: int
    service: str | None
    known_at: str | None  # The site to ask, unless the asker's own resolver knows it.
    ending: LookupEnding
    reply: bytes

    @property
    def wants_address(self) -> bool:
        return bool(self.kind == QTYPE.A)


def split_id(message: bytes) -> tuple[bytes, bytes]:
    return message[:_ID_SIZE], message[_ID_SIZE:]


def refusal(question: bytes, ending: LookupEnding) -> bytes:
    reply = DNSRecord.parse(bytes(_ID_SIZE) + question).reply()
    reply.header.rcode = getattr(RCODE, ending.upper())
    return split_id(bytes(reply.pack()))[1]


def _is_never_forwarded(name: str) -> bool:
    """Any resolver answers for these by itself: RFC 6303 and RFC 6761."""
    if name.endswith(".in-addr.arpa"):
        try:
            return not ip_address(".".join(reversed(name.split(".")[:-2]))).is_global
        except ValueError:
            return True
    return f".{name}".endswith((".localhost", ".ip6.arpa", f".{NO_DOMAIN}"))


class Names:
    def __init__(self, layout: Layout, hosts: dict[str, Host]) -> None:
        self._layout, self._hosts = layout, hosts
        self._services: dict[str, list[str]] = {}
        for key, service in layout.services.items():
            for name in (key, layout.copies.get(key, key), *service.host_names()):
                self._services.setdefault(name.lower(), []).append(key)
        own_names: dict[str, list[str]] = {}  # Many servers look theirs up as they start.
        for key, service in layout.services.items():
            own_names.setdefault((service.hostname or key).lower(), []).append(key)
        self._services = own_names | self._services
        self.answer = lru_cache(4096)(self._answer)

    def _service(self, name: str, site: str) -> str | None:
        keys = self._services.get(name.lower(), [])
        return min(keys, key=lambda key: self._hosts[key].site != site, default=None)

    def find(self, name: str, site: str) -> Host | None:
        """A site's own copy of a service, if it has one."""
        service = self._service(name, site)
        return None if service is None else self._hosts[service]

    def seen_from(self, site: str) -> dict[str, Host]:
        return {name: host for name in self._services if (host := self.find(name, site))}

    def _answer(self, question: bytes, site: str) -> Answer:
        """Raises DNSError for what is no question."""
        query = DNSRecord.parse(bytes(_ID_SIZE) + question)
        name, kind = str(query.q.qname).rstrip(".").lower(), query.q.qtype
        known_at = address = None
        if (service := self._service(name, site)) is not None:
            host = self._hosts[service]
            known_at, address = host.site if host.site != site else None, host.address
        elif not _is_never_forwarded(name):
            is_public = "." in name and name.rpartition(".")[2] not in _NOT_PUBLIC
            known_at, address = self._layout.way_out(site), NOWHERE if is_public else None
        if address is None:
            return Answer(name, kind, None, known_at, "nxdomain", refusal(question, "nxdomain"))
        reply = query.reply()
        if kind == QTYPE.A:
            reply.add_answer(RR(query.q.qname, QTYPE.A, ttl=5, rdata=A(address)))
        return Answer(name, kind, service, known_at, "found", split_id(bytes(reply.pack()))[1])
