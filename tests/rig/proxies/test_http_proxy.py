"""The HTTP proxy's process, between a raw client and a scripted server on loopback."""

import io
import select
import socket
from contextlib import ExitStack
from itertools import count

import pytest

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.rig.proxies.http_faults import ActiveFault
from testbed.rig.proxies.http_proxies import HttpProxies

GET = b"GET /v1/chat?x=1 HTTP/1.1\r\nhOsT: llm\r\nX-Odd:  spaced \r\n\r\n"
OK = b"HTTP/1.1 200 Fine\r\nContent-Length: 10\r\nX-Kept: yes\r\n\r\n0123456789"
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
NOTHING = dict.fromkeys(("status", "retry_after", "body", "delay", "cut_after", "stall_after"))
NOTHING |= {"seed": "0", "path": "/", "share": 1, "headers": {}}
HOSTS = count(2)


class Bench(ExitStack):
    """A service of its own, behind a proxy of its own, in the process that all the tests share."""

    def __init__(self, proxies):
        super().__init__()
        self.proxies = proxies
        self.server = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.server.settimeout(30)
        self.port = self.server.getsockname()[1]
        self.host = f"127.0.0.{next(HOSTS)}"  # The port may have been an earlier test's.
        self.addresses = [{"host": host, "port": self.port} for host in (self.host, "127.0.0.1")]
        self.number = proxies.add(None, *self.addresses)

    def begin(self, number=1, **effect):
        self.proxies.begin([self.number], number, NOTHING | effect)

    def end(self, number=1):
        return self.proxies.end(number)

    def connect(self):
        client = self.enter_context(socket.create_connection((self.host, self.port), 30))
        service = self.enter_context(self.server.accept()[0])
        service.settimeout(30)
        return client, service


@pytest.fixture(scope="module")
def proxies():
    with HttpProxies(Control(io.BytesIO())) as proxies:
        yield proxies


@pytest.fixture
def bench(proxies):
    with Bench(proxies) as bench:
        yield bench


def take(connection, size=2**20):
    """`size` bytes, or all that come before the connection closes."""
    data = b""
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    return data


def crosses(data, sender, receiver):
    sender.sendall(data)
    assert take(receiver, len(data)) == data


def test_messages_and_streams_pass_unchanged_and_unbuffered(bench):
    client, service = bench.connect()
    for reply in ([OK], [STREAM_HEAD, b"3\r\nabc", b"\r\n2\r\nde", b"\r\n0\r\n\r\n"], [OK]):
        crosses(GET, client, service)
        for piece in reply:
            crosses(piece, service, client)
    crosses(b"POST / HTTP/1.0\r\nContent-Length: 4\r\n\r\nab", client, service)
    crosses(b"cd", client, service)
    crosses(b"HTTP/1.0 200 OK\r\n\r\nuntil the close", service, client)
    service.close()
    assert take(client) == b""


def test_a_refusal_hits_a_connection_that_was_already_open(bench):
    client, service = bench.connect()
    crosses(GET, client, service)
    crosses(OK, service, client)
    bench.begin(status=429, retry_after=7, body="slow down")
    client.sendall(b"POST /x HTTP/1.1\r\nHost: llm\r\nContent-Length: 3\r\n\r\nabc")
    reply = client.recv(4096)
    assert reply.startswith(b"HTTP/1.1 429 ")
    assert reply.endswith(b"Retry-After: 7\r\n\r\nslow down")
    assert bench.end() == {"calls": 1}
    crosses(GET, client, service)


@pytest.mark.parametrize(
    ("headers", "sent"),
    [
        ({}, [b"Content-Type: text/html; charset=utf-8"]),
        ({"content-type": "text/xml", "Location": "/in"}, [b"content-type: text/xml", b"Location: /in"]),
    ],
)
def test_a_made_up_page_has_the_headers_that_were_asked_for(bench, headers, sent):
    bench.begin(status=302, body="<html>Log in</html>", headers=headers)
    client, _ = bench.connect()
    client.sendall(GET)
    assert [line for line in client.recv(4096).split(b"\r\n")[1:-2] if b"Length" not in line] == sent


def test_a_stream_under_way_is_cut_after_that_many_bytes_of_its_body(bench):
    client, service = bench.connect()
    crosses(GET, client, service)
    crosses(STREAM_HEAD + b"3\r\nabc", service, client)
    bench.begin(cut_after=5)
    service.sendall(b"\r\n4\r\ndefg\r\n0\r\n\r\n")
    assert take(client) == b"\r\n4\r\nde"
    assert take(service) == b""


def test_a_stalled_reply_goes_on_when_the_fault_ends(bench):
    bench.begin(stall_after=4)
    client, service = bench.connect()
    crosses(GET, client, service)
    service.sendall(OK)
    assert take(client, len(OK) - 6) == OK[:-6]
    client.settimeout(0.2)
    with pytest.raises(TimeoutError):
        client.recv(1)
    client.settimeout(30)
    assert bench.end() == {"calls": 1}
    assert take(client, 6) == b"456789"


def test_a_replaced_body_keeps_the_status_and_headers(bench):
    bench.begin(body="{}")
    client, service = bench.connect()
    crosses(GET, client, service)
    service.sendall(OK)
    assert (
        take(client) == b"HTTP/1.1 200 OK\r\nX-Kept: yes\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}"
    )


def test_overlapping_faults_are_each_credited_and_the_later_holds(bench):
    bench.begin(1, status=500)
    bench.begin(2, status=503)
    bench.begin(3, status=404, path="/other")
    client, _ = bench.connect()
    client.sendall(GET)
    assert client.recv(4096).startswith(b"HTTP/1.1 503 ")
    assert [bench.end(number)["calls"] for number in (1, 2, 3)] == [1, 1, 0]


def test_one_order_begins_a_fault_in_many_proxies_each_with_its_own_draws(proxies):
    def refused(bench):
        client, service = bench.connect()
        found = []
        for _ in range(20):
            client.sendall(GET)
            if select.select([client, service], [], [], 30)[0] == [service]:
                take(service, len(GET))
                service.sendall(OK)
                found.append(take(client, len(OK)) != OK)
            else:
                found.append(client.recv(4096).startswith(b"HTTP/1.1 503 "))
        return found

    def drawn(seed):
        fault = ActiveFault(**effect | {"seed": seed})
        return [fault.draw("/") for _ in range(20)]

    effect = NOTHING | {"status": 503, "share": 0.5}
    with Bench(proxies) as first, Bench(proxies) as spared, Bench(proxies) as second:
        proxies.begin([first.number, second.number], 1, effect)
        assert [refused(first), refused(second), refused(spared)] == [
            drawn("0/0"),
            drawn("0/1"),
            [False] * 20,
        ]
        assert proxies.end(1) == {"calls": sum(drawn("0/0") + drawn("0/1"))}


def test_an_address_that_is_taken_fails_that_proxy_alone(bench):
    with pytest.raises(RigError, match="Address already in use"):
        bench.proxies.add(None, *bench.addresses)
    crosses(GET, *bench.connect())


def test_a_service_that_is_down_resets_its_caller(bench):
    bench.server.close()
    with (
        pytest.raises(ConnectionResetError),
        socket.create_connection((bench.host, bench.port), 30) as client,
    ):
        client.recv(1)


def test_a_caller_that_gives_up_is_seen_to(bench):
    client, service = bench.connect()
    crosses(GET, client, service)
    client.close()
    assert take(service) == b""


def test_a_websocket_passes(bench):
    client, service = bench.connect()
    crosses(
        b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n", client, service
    )
    crosses(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n\x81\x01a", service, client)
    crosses(b"\x81\x01b", client, service)
    crosses(b"\x81\x01c", service, client)


@pytest.mark.parametrize("opening", [b"\x16\x03\x01\x02\x00", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"])
def test_what_is_not_http_1_passes_and_is_owned_up_to(bench, opening):
    bench.begin(status=500)
    client, service = bench.connect()
    crosses(opening, client, service)
    crosses(b"\0\0\0", service, client)
    assert bench.end() == {"calls": 0, "unreadable_connections": 1}


@pytest.mark.parametrize(
    ("path", "target", "hit"),
    [
        ("/v1", "/v1/chat?a", True),
        ("/v1", "/v10", False),
        ("/*/chat", "/v1/chat", True),
        ("/", "http://x/a", True),
    ],
)
def test_paths(path, target, hit):
    assert ActiveFault(**NOTHING | {"path": path}).draw(target) is hit


def test_a_share_is_seeded():
    def draws(seed):
        fault = ActiveFault(**NOTHING | {"share": 0.3, "seed": seed})
        return [fault.draw("/") for _ in range(2000)]

    assert draws("a") == draws("a") != draws("b")
    assert sum(draws("a")) == pytest.approx(600, abs=70)
