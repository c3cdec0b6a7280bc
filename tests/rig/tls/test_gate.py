"""The HTTP proxy with TLS before it, on loopback."""

import io
import socket
import ssl
from contextlib import ExitStack

import pytest

from testbed.rig.control import Control
from testbed.rig.network.conversations import SeenCall
from testbed.rig.network.deciphered import Deciphered
from testbed.rig.proxies.http_proxies import HttpProxies
from testbed.rig.tls.authority import Authority
from testbed.rig.tls.trust import Trust
from tests.support.stand_ins import free_port

AUTHORITY = Authority("a run")
REQUEST = b"GET /v1/models/4711?key=secret HTTP/1.1\r\nHost: api.llm.example\r\n\r\n"
REPLY = b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"


class Bench(ExitStack):
    def __init__(self):
        super().__init__()
        self.deciphered, self.port = self.enter_context(Deciphered()), free_port()
        self.server = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.server.settimeout(30)
        proxies = self.enter_context(HttpProxies(Control(io.BytesIO()), [self.deciphered.pipe]))
        https = {"identity": AUTHORITY.issue(["api.llm.example", "my_llm"]), "witness": self.deciphered.pipe}
        https |= {"ports": [self.server.getsockname()[1]], "service": None}
        proxies.add(None, {"host": "127.0.0.1", "port": self.port}, {"host": "127.0.0.1", "port": 0}, https)

    def connect(self):
        client = self.enter_context(socket.create_connection(("127.0.0.1", self.port), timeout=30))
        service = self.enter_context(self.server.accept()[0])
        service.settimeout(30)
        return client, service


@pytest.fixture(scope="module")
def bench():
    with Bench() as bench:
        yield bench


def strict_context(authority):
    context = ssl.create_default_context(cadata=authority.certificate)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_call_passes_and_the_record_learns_its_route_and_status(bench, version):
    client, service = bench.connect()
    context = strict_context(AUTHORITY)
    context.maximum_version = version
    received, to_send = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(received, to_send, server_hostname="api.llm.example")
    sent = bytearray()

    def finish(step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                sent.extend(data := to_send.read())
                for byte in data:  # A link may split a hello anywhere.
                    client.sendall(bytes([byte]))
                received.write(client.recv(2**16))

    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    finish(tls.do_handshake)
    tls.write(REQUEST)
    client.sendall(to_send.read())
    assert service.recv(2**16) == REQUEST
    service.sendall(REPLY)
    assert finish(tls.read) == REPLY
    asked, goodbye = (
        SeenCall(None, 0, 1, ending, sequence=1, size=size, hello=bytes(sent[11:43]))
        for ending, size in (("answered", 200), ("abandoned", 80))
    )
    assert bench.deciphered.completed([asked, goodbye]) == [asked]
    assert (asked.route, asked.ending) == ("GET /v1/models/*", 503)


def test_another_runs_clients_do_not_trust_it(bench):
    with pytest.raises(ssl.SSLCertVerificationError):
        strict_context(Authority("a run")).wrap_socket(bench.connect()[0], server_hostname="api.llm.example")


def test_plain_http_passes_too(bench):
    client, service = bench.connect()
    client.sendall(REQUEST)
    assert service.recv(2**16) == REQUEST


def test_a_services_own_settings_are_kept_but_never_its_keys(tmp_path):
    own = {"NODE_EXTRA_CA_CERTS": "own.pem", "PYTHONPATH": "/app", "JAVA_TOOL_OPTIONS": "-Xmx1g"}
    trust = Trust(AUTHORITY.certificate, tmp_path, own)
    trust.write({"own.pem": AUTHORITY.issue(["own"]).encode()}.get)
    variables, additions = trust.variables("/t"), (tmp_path / "additions.pem").read_text()
    assert (variables["PYTHONPATH"], variables["JAVA_TOOL_OPTIONS"].split()[1]) == (
        "/t/python:/app",
        "-Xmx1g",
    )
    assert (additions.count("BEGIN"), "PRIVATE" in additions) == (2, False)
