"""The real worker, against servers on loopback."""

import os
import resource
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler

import pytest
from dnslib import RR, A, DNSRecord

from testbed.history.requests import Send
from tests.support.workers import begin, picked, play, results


class Handler(BaseHTTPRequestHandler):
    """Acts as the path says."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.client_address))
        with suppress(OSError):
            getattr(self, self.path.split("/")[1])()

    def answer(self, status=200, body=b"fine", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def redirect(self):
        self.answer(302, Location="/answer")

    def drop(self):
        self.close_connection = True

    def cut(self):
        self.answer(**{"Content-Length": 99})
        self.drop()

    def large(self):
        self.answer(body=b"x" * 300_000)

    def trickle(self, piece=b"x", pause=0.05):
        self.answer(**{"Content-Length": 2**50})
        while True:
            self.wfile.write(piece)
            time.sleep(pause)

    def endless(self):
        self.trickle(b"x" * 2**16, 0)

    def flaky(self):
        acts = [self.drop, self.cut, lambda: self.answer(503, **{"Retry-After": 0}), self.answer]
        acts[min(len(self.server.seen), 4) - 1]()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(serve):
    return partial(serve, Handler)


ENDED = {
    "answer": {"end": "reply", "status": 200, "body": "fine"},
    "redirect": {"end": "reply", "status": 302},
    "large": {"end": "reply", "truncated": True},
    "drop": {"end": "error", "error": "closed without a reply"},
    "cut": {"end": "error", "error": "cut short"},
}
ENDLESS = {act: {"end": "timeout", "latency": 0.5} for act in ("trickle", "endless")}


@pytest.mark.parametrize(("expected", "deadline"), [(ENDED, "30s"), (ENDLESS, "500ms")])
def test_each_ending_is_told_apart_and_nothing_is_resent(start, serve, each_of, expected, deadline):
    server = serve()
    events = play(
        start(url=server.url + "/{{ input }}", deadline=deadline, redirects=False, **each_of(expected))
    )
    assert picked(events, expected) == expected
    assert Counter(path[1:] for path, _ in server.seen) == dict.fromkeys(expected, 1)


def test_each_attempt_is_timed_in_parts(start, serve):
    (event,) = play(start(url=serve().url + "/flaky", rate="1/s", retry={"attempts": 4, "backoff": "1ms"}))
    sends = [Send(*send) for send in event["sends"]]
    assert [(send.host, send.ending) for send in sends] == [
        ("app", e) for e in ("failed", "failed", 503, 200)
    ]
    assert [send.replied is None for send in sends] == [True, False, False, False]
    times = [
        t for s in sends for t in (s.start, s.looked_up, s.connected, s.delivered, s.replied, s.end) if t
    ]
    assert len(times) == 23 and times == sorted(times)
    assert sends[-1].sent > 20 and sends[-1].received > len("fine")


def test_hanging_requests_hold_back_no_others(start, stack):
    frozen = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512))
    url = f"http://app:{frozen.getsockname()[1]}/"
    events = play(start(url=url, rate="1000/s", warmup=0.05, duration=0.1, deadline="600ms"), lead=0.05)
    assert [event["at"] for event in events] == [n / 1000 for n in range(-50, 100)]
    assert {(event["end"], event["attempts"]) for event in events} == {("timeout", 1)}
    assert min(event["lag"] for event in events) >= 0


def in_turn(url, count):
    """A load of one request, in that many steps."""
    return {"url": None, "steps": [{"url": url}] * count}


@pytest.mark.parametrize(("connection", "made"), [("new", 3), ("reuse", 1)])
def test_connections(start, serve, connection, made):
    server = serve()
    (event,) = play(start(connection=connection, **in_turn(server.url + "/answer", 3)))
    assert (event["status"], len(server.seen)) == (200, 3)
    assert len({address for _, address in server.seen}) == made


def test_retries_errors_and_refusals(start, serve):
    (event,) = play(start(url=serve().url + "/flaky", retry={"attempts": 9, "backoff": "1ms"}))
    assert (event["status"], event["attempts"]) == (200, 4)


def test_an_unread_pipe_and_ctrl_c_stop_nothing(start, serve):
    server = serve()
    worker = start(url=server.url + "/large", rate="20/s")
    os.kill(worker.pid, signal.SIGINT)
    begin(worker, lead=-1)
    limit = time.monotonic() + 30
    while len(server.seen) < 20 and time.monotonic() < limit:
        time.sleep(0.01)
    assert len(server.seen) == 20
    assert len(results(worker)) == 20


def test_ends_when_stdin_closes_though_it_cannot_run(start):
    worker = start()
    begin(worker, lead=3600)
    os.kill(worker.pid, signal.SIGSTOP)
    worker.stdin.close()
    assert worker.wait() == -signal.SIGKILL


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_the_generators_own_faults_are_marked(start, serve):
    worker = start(url=serve().url + "/answer", rate="1/min", duration=61)
    resource.prlimit(worker.pid, resource.RLIMIT_NOFILE, (3, 3))
    late, starved = play(worker, lead=-60)
    assert (late["generator_fault"], late["attempts"]) == (True, 0)
    assert (starved["generator_fault"], starved["error"]) == (True, "the generator ran out of open files")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified(start, serve, tmp_path, system_certificates):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=app -addext subjectAltName=DNS:app"
    subprocess.run([*make.split(), "-keyout", "key", "-out", "crt"], cwd=tmp_path, check=True, timeout=60)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    server = serve(tls)
    url = server.url + "/answer"
    assert "certificate refused" in play(start(url=url))[0]["error"]
    assert play(start(url=url, ca="crt"))[0]["body"] == "fine"
    server.seen.clear()
    shutil.copy(tmp_path / "crt", system_certificates)
    assert play(start(connection="reuse", **in_turn(url, 3)))[0]["body"] == "fine"
    assert list(Counter(address for _, address in server.seen).values()) == [3]


def test_each_new_connection_asks_the_resolver(start, serve, stack):
    resolver = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    address = f"127.53.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
    try:
        resolver.bind((address, 53))
    except OSError as error:
        pytest.skip(f"cannot listen on port 53: {error}")
    resolver.settimeout(30)
    worker = start(url=serve().url + "/answer", resolver=address, rate="4/s")
    begin(worker, lead=-1)
    for rcode in (0, 2, 3, 0):
        packet, client = resolver.recvfrom(512)
        reply = DNSRecord.parse(packet).reply()
        if rcode == 0:
            reply.add_answer(RR("app", rdata=A("127.0.0.1")))
        reply.header.rcode = rcode
        resolver.sendto(reply.pack(), client)
    endings = Counter(event.get("error", event["end"]) for event in results(worker))
    assert endings == {"reply": 2, "name lookup failed: SERVFAIL": 1, "name not found": 1}
