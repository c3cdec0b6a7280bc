"""Asks a resolver for an address. `getaddrinfo` would queue lookups behind a pool of ten threads."""

from contextlib import suppress

import gevent
from dnslib import QTYPE, RCODE, DNSError, DNSRecord
from gevent import socket

from testbed.workload.failures import Failure

# The defaults of glibc's stub resolver.
_WAIT = 5.0
_TRIES = 2


def look_up(name: str, resolver: str, channel: socket.socket) -> str:
    """`channel` is a new UDP socket."""
    answer = _ask(DNSRecord.question(name), resolver, channel)
    if answer.header.rcode not in (RCODE.NOERROR, RCODE.NXDOMAIN):
        raise Failure(f"name lookup failed: {RCODE.get(answer.header.rcode)}")
    for record in answer.rr:
        if record.rtype == QTYPE.A:
            return str(record.rdata)
    raise Failure("name not found")


def _ask(question: DNSRecord, resolver: str, channel: socket.socket) -> DNSRecord:
    try:
        channel.connect((resolver, 53))
        for _ in range(_TRIES):
            channel.send(question.pack())
            with gevent.Timeout(_WAIT, False):
                return _answer_to(question, channel)
    except ConnectionRefusedError as error:
        raise Failure("name lookup refused") from error
    except BlockingIOError as error:  # How UDP says that no port is free.
        raise Failure("the generator ran out of ports", generator_fault=True) from error
    raise Failure("name lookup timed out")


def _answer_to(question: DNSRecord, channel: socket.socket) -> DNSRecord:
    while True:
        with suppress(DNSError):
            answer = DNSRecord.parse(channel.recv(4096))
            if answer.header.qr and answer.header.id == question.header.id:
                return answer
