"""The real worker, against servers on loopback."""

import json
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

from tests.support.workers import begin, play, results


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
        acts = [self.drop, self.trickle, lambda: self.answer(503, **{"Retry-After": 1}), self.answer]
        acts[min(len(self.server.seen), 4) - 1]()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(serve):
    return partial(serve, Handler)


def test_each_ending_is_told_apart_and_nothing_is_resent(start, serve, tmp_path):
    expected = {
        "answer": {"end": "reply", "status": 200, "body": "fine"},
        "redirect": {"end": "reply", "status": 302},
        "large": {"end": "reply", "truncated": True},
        "drop": {"end": "error", "error": "closed without a reply"},
        "cut": {"end": "error", "error": "cut short"},
        "trickle": {"end": "timeout", "latency": 3},
        "endless": {"end": "timeout", "latency": 3},
    }
    (tmp_path / "acts.json").write_text(json.dumps(list(expected)))
    server = serve()
    load = {"url": server.url + "/{{ input }}", "dataset": "acts.json", "rate": "7/s", "deadline": "3s"}
    events = {event["fields"]["input"]: event for event in play(start(**load))}
    assert {act: {key: events[act].get(key) for key in keys} for act, keys in expected.items()} == expected
    assert Counter(path[1:] for path, _ in server.seen) == dict.fromkeys(expected, 1)


def test_hanging_requests_hold_back_no_others(start, stack):
    frozen = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512))
    url = f"http://app:{frozen.getsockname()[1]}/"
    events = play(start(url=url, rate="200/s", warmup=0.5, deadline="3s"), lead=0.5)
    assert [event["at"] for event in events] == [n / 200 for n in range(-100, 200)]
    assert {(event["end"], event["attempts"]) for event in events} == {("timeout", 1)}
    assert min(event["lag"] for event in events) >= 0


@pytest.mark.parametrize("connection", ["new", "reuse"])
def test_connections(start, serve, connection):
    server = serve()
    events = play(start(url=server.url + "/answer", rate="10/s", connection=connection))
    assert [event["status"] for event in events] == [200] * 10
    assert (len({address for _, address in server.seen}) < 10) == (connection == "reuse")


def test_retries_errors_timeouts_and_refusals(start, serve):
    (event,) = play(start(url=serve().url + "/flaky", retry={"attempts": 9, "timeout": "1s"}))
    assert (event["status"], event["attempts"]) == (200, 4)
    assert event["latency"] > 1.9


def test_an_unread_pipe_and_ctrl_c_stop_nothing(start, serve):
    server = serve()
    worker = start(url=server.url + "/large", rate="20/s")
    os.kill(worker.pid, signal.SIGINT)
    begin(worker)
    limit = time.monotonic() + 30
    while len(server.seen) < 20 and time.monotonic() < limit:
        time.sleep(0.05)
    assert len(server.seen) == 20
    assert len(results(worker)) == 20


def test_exits_when_stdin_closes(start):
    worker = start()
    begin(worker, lead=3600)
    worker.stdin.close()
    assert worker.wait() == 130


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_the_generators_own_faults_are_marked(start, serve):
    worker = start(url=serve().url + "/answer", rate="1/min", duration=61)
    resource.prlimit(worker.pid, resource.RLIMIT_NOFILE, (3, 3))
    late, starved = play(worker, lead=-60)
    assert (late["generator_fault"], late["attempts"]) == (True, 0)
    assert (starved["generator_fault"], starved["error"]) == (True, "the generator ran out of open files")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified(start, serve, tmp_path, system_certificates):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=app -addext subjectAltName=DNS:app"
    subprocess.run([*make.split(), "-keyout", "key", "-out", "crt"], cwd=tmp_path, check=True, timeout=60)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    server = serve(tls)
    url = server.url + "/answer"
    assert "certificate refused" in play(start(url=url))[0]["error"]
    assert play(start(url=url, ca="crt"))[0]["body"] == "fine"
    server.seen.clear()
    shutil.copy(tmp_path / "crt", system_certificates)
    events = play(start(url=url, rate="10/s", connection="reuse"))
    assert [event["body"] for event in events] == ["fine"] * 10
    assert len({address for _, address in server.seen}) < 10


def test_each_new_connection_asks_the_resolver(start, serve, stack):
    resolver = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    address = f"127.53.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
    try:
        resolver.bind((address, 53))
    except OSError as error:
        pytest.skip(f"cannot listen on port 53: {error}")
    resolver.settimeout(30)
    worker = start(url=serve().url + "/answer", resolver=address, rate="4/s")
    begin(worker)
    for rcode in (0, 2, 3, None, 0):  # The unanswered one is asked again.
        packet, client = resolver.recvfrom(512)
        reply = DNSRecord.parse(packet).reply()
        if rcode == 0:
            reply.add_answer(RR("app", rdata=A("127.0.0.1")))
        if rcode is not None:
            reply.header.rcode = rcode
            resolver.sendto(reply.pack(), client)
    endings = Counter(event.get("error", event["end"]) for event in results(worker))
    assert endings == {"reply": 2, "name lookup failed: SERVFAIL": 1, "name not found": 1}
