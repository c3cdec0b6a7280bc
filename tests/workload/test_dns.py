import gevent
import pytest
from dnslib import RR, A, DNSRecord

from testbed.drivers import dns
from testbed.workload.failures import Failure


class Resolver(list):
    """A UDP socket that keeps the questions sent to it, and loses some of the first."""

    def __init__(self, lost):
        self.lost, self.send, self.connect = lost, self.append, lambda address: None

    def recv(self, _):
        if len(self) <= self.lost:
            gevent.get_hub().switch()
        answer = DNSRecord.parse(self[-1]).reply()
        answer.add_answer(RR("app", rdata=A("127.0.0.1")))
        return answer.pack()


def test_an_unanswered_lookup_is_asked_once_more(monkeypatch):
    monkeypatch.setattr(dns, "_WAIT", 0.001)
    assert dns.look_up("app", "resolver", Resolver(lost=1)) == "127.0.0.1"
    with pytest.raises(Failure, match="name lookup timed out"):
        dns.look_up("app", "resolver", Resolver(lost=2))
