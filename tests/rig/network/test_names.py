"""Lookups, and calls to undeclared hosts, between the rig's real namespaces."""

import io
import json
import socket
import time
from contextlib import ExitStack, contextmanager

import pytest
from dnslib import RCODE, DNSRecord

from testbed.faults.needs import Needs
from testbed.rig.control import Control, Interrupted
from testbed.rig.network.fabric import Fabric
from testbed.rig.network.links import Links
from testbed.rig.network.resolver import ADDRESS, Resolver
from testbed.rig.network.undeclared import UndeclaredWatch
from testbed.spec.topology import NOWHERE
from tests.support.runs import needs_root
from tests.support.wires import SOCKET_DEADLINE, link_condition

pytestmark = needs_root
RTT = 0.05
SILENCE = 0.3  # Longer than any answer would take. On a busy machine, it can only miss a bug.
UNDECLARED = "203.0.113.9"
SERVICES = {
    "app": {"command": "true"},
    "index": {"command": "true"},
    "llm": {"command": "true", "site": "cloud", "aliases": ["api.llm.example"]},
}


class Sites(ExitStack):
    def __init__(self, **keys):
        super().__init__()
        timeline = [{"fault": "outage"}, {"fault": "outage", "mode": "reject"}]
        condition = link_condition({"rtt": f"{RTT}s"}, timeline, services=SERVICES, **keys)
        self._outages = dict(zip(("drop", "reject"), condition.faults, strict=True))
        self._history = io.BytesIO()
        control = Control(self._history)
        fabric = self.enter_context(Fabric(condition))
        self._links = self.enter_context(Links(control, fabric, condition.links, {}, 0))
        self._links.start()
        services = {name: fabric.add_host(service.site) for name, service in condition.services.items()}
        self.hosts = services | {"load": fabric.add_host("device")}
        self.resolver = self.enter_context(Resolver(control, condition, Needs(), fabric, services))
        self.enter_context(UndeclaredWatch(control, fabric, services))
        self.callback(control.stop, Interrupted())

    @contextmanager
    def outage(self, mode="drop"):
        self._links.set_active(["uplink"], self._outages[mode], True)
        yield
        self._links.set_active(["uplink"], self._outages[mode], False)

    def socket(self, host, kind, patience):
        with self.hosts[host].namespace.entered():
            made = socket.socket(type=kind)
        made.settimeout(patience)
        return made

    def look_up(self, name, host="app", patience=SOCKET_DEADLINE):
        """The address, or the code of the refusal."""
        with self.socket(host, socket.SOCK_DGRAM, patience) as channel:
            channel.sendto(DNSRecord.question(name).pack(), (ADDRESS, 53))
            reply = DNSRecord.parse(channel.recv(4096))
        return str(reply.a.rdata) if reply.rr else RCODE[reply.header.rcode]

    def call(self, address, patience=SOCKET_DEADLINE):
        with self.socket("app", socket.SOCK_STREAM, patience) as channel:
            channel.connect((address, 443))

    def events(self, kind):
        return [e for e in map(json.loads, self._history.getvalue().splitlines()) if e["type"] == kind]

    def lookups(self):
        return [
            (event["caller"], event["name"], event["service"], ending)
            for event in self.events("lookups")
            for _, _, ending in event["lookups"]
        ]


def test_only_a_services_lookups_of_far_names_cross_the_link():
    with Sites() as sites:
        llm = sites.hosts["llm"].address
        assert sites.look_up("API.llm.example") == llm
        with sites.outage("reject"):
            assert sites.look_up("llm", "index") == "SERVFAIL"
        with sites.outage():
            assert sites.look_up("index") == sites.hosts["index"].address
            assert sites.look_up("llm", "load") == llm
            with pytest.raises(TimeoutError):
                sites.look_up("llm", patience=SILENCE)
    assert sorted(sites.lookups()) == [
        ("app", "api.llm.example", "llm", "found"),
        ("app", "llm", "llm", "unanswered"),
        ("index", "llm", "llm", "servfail"),
    ]
    ((_, took, _),) = sites.events("lookups")[0]["lookups"]
    assert took >= RTT


def test_a_cache_serves_its_whole_site_through_an_outage_until_it_is_emptied():
    with Sites(sites={"device": {"dns_cache": "1h"}}) as sites:
        llm = sites.look_up("llm")
        with sites.outage("reject"):
            assert sites.look_up("llm", "index") == llm
            assert sites.look_up("api.llm.example") == "SERVFAIL"
            sites.resolver.empty_caches(["device"])
            assert sites.look_up("llm") == "SERVFAIL"


def test_a_cached_answer_expires():
    with Sites(sites={"device": {"dns_cache": "10ms"}}) as sites:
        assert sites.look_up("llm") == sites.hosts["llm"].address
        time.sleep(0.02)
        with sites.outage("reject"):
            assert sites.look_up("llm") == "SERVFAIL"


def test_an_undeclared_host_refuses_across_the_link_and_is_silent_in_an_outage():
    with Sites() as sites:
        assert sites.look_up("models.hub.example") == NOWHERE
        assert sites.look_up("printer.local") == sites.look_up("redis") == "NXDOMAIN"
        for address in (NOWHERE, UNDECLARED):
            began = time.monotonic()
            with pytest.raises(ConnectionRefusedError):
                sites.call(address)
            assert time.monotonic() - began >= RTT
            with sites.outage(), pytest.raises(TimeoutError):
                sites.call(address, SILENCE)
    assert ("app", "models.hub.example", None, "found") in sites.lookups()
    assert [(e["caller"], e["address"]) for e in sites.events("undeclared_address")] == [("app", UNDECLARED)]


def test_what_is_no_question_does_not_stop_the_resolver():
    with Sites() as sites, sites.socket("app", socket.SOCK_DGRAM, SOCKET_DEADLINE) as channel:
        whole = bytes(DNSRecord.question("llm").pack())
        for message in (b"", b"\xff" * 40, bytes(12), whole[:-3], whole[:12] + b"\2\xff\xfe" + whole[-5:]):
            channel.sendto(message, (ADDRESS, 53))
        assert sites.look_up("llm") == sites.hosts["llm"].address
