import json
import os
import shutil
import socket
import threading
from contextlib import ExitStack, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import toxiproxy

from testbed.errors import RigError
from testbed.faults.toxic import Toxic
from testbed.rig.faults.toxic import settings_of
from testbed.rig.proxies import toxiproxy_client
from testbed.rig.proxies.toxiproxy_client import ToxiproxyClient, set_toxic
from testbed.rig.proxies.toxiproxy_program import PROGRAM, official_image
from tests.support.runs import connect, local, needs_root, play, why_no_docker

LATENCY = {
    "at": "1.1s",
    "for": "2s",
    "fault": "toxic",
    "service": "app",
    "type": "latency",
    "attributes": {"latency": 700},
}
SCENARIO = {
    "services": {"app": local("answers.py", site="cloud")},
    "load": {"url": "http://app:8000/", "rate": "4/s", "arrivals": "even", "deadline": "3s"},
    "duration": "7s",
    "timeline": [LATENCY],
}
HAS_SERVER = bool(shutil.which(PROGRAM) or (why_no_docker() is None and official_image(connect())))


class Handler(BaseHTTPRequestHandler):
    """Keeps toxics as Toxiproxy's API does."""

    def answer(self):
        server = self.server
        reply = body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        server.seen.append((self.command, self.path, body))
        if self.command == "GET":
            reply = {} if self.path == "/proxies" else server.toxics
        elif self.path != "/proxies":
            server.before_changing()
            server.toxics = [body | server.garble] if body else server.toxics * server.keeps
        self.send_response(server.status)
        self.end_headers()
        self.wfile.write(server.reply or json.dumps(reply).encode())

    do_GET = do_POST = do_DELETE = answer


@pytest.fixture
def start_mock():
    def start():
        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        server.seen, server.toxics, server.garble, server.keeps = [], [], {}, False
        server.status, server.reply, server.before_changing = 200, None, lambda: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        server.client = ToxiproxyClient(server.server_port)
        server.client.create_proxy("10.200.1.2:80", "10.200.1.4:80")
        return server

    with ExitStack() as stack:
        yield start


def toxic(**keys):
    return settings_of(Toxic.from_typed(LATENCY | keys, Path()))


def test_the_requests_that_are_sent(start_mock, monkeypatch):
    mock = start_mock()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{mock.server_port}")  # It would show as a whole URL.
    set_toxic([mock.client], "fault1", toxic(toxicity="50%", stream="upstream"))
    set_toxic([mock.client], "fault1", None)
    toxics = "/proxies/service/toxics"
    sent = {"name": "fault1", "type": "latency", "stream": "upstream", "toxicity": 0.5}
    assert mock.seen == [
        ("GET", "/proxies", None),
        (
            "POST",
            "/proxies",
            {"name": "service", "listen": "10.200.1.2:80", "upstream": "10.200.1.4:80", "enabled": True},
        ),
        ("POST", toxics, sent | {"attributes": {"latency": 700}}),
        ("GET", toxics, None),
        ("DELETE", f"{toxics}/fault1", None),
        ("GET", toxics, None),
    ]


@pytest.mark.parametrize(
    ("manner", "said"),
    [
        ({"garble": {"attributes": {"latency": 0}}}, "did not take"),
        ({"garble": {"toxicity": 0.5}}, "did not take"),
        ({"garble": {"stream": "upstream"}}, "did not take"),
        ({"keeps": True}, "kept a toxic"),
        ({"status": 400}, "refused POST"),
        ({"status": 500}, "refused POST"),
        ({"reply": b"<html>"}, "unexpected answer"),
    ],
)
def test_a_toxic_that_is_refused_or_reads_back_wrong_is_an_error(start_mock, manner, said):
    mock = start_mock()
    vars(mock).update(manner)
    with pytest.raises(RigError, match=said):
        set_toxic([mock.client], "fault1", toxic())
        set_toxic([mock.client], "fault1", None)


@pytest.mark.parametrize(
    ("reply", "keys", "refused"),
    [
        (b"2.1.4", {}, None),
        (b"2.1.4", {"type": "reset_peer", "attributes": {}}, "2.1.4"),
        (b"2.3.0", {"type": "slicer", "attributes": {"average_size": 9}}, "2.3.0"),
        (b"2.3.0", {"type": "slicer", "attributes": {"average_size": 9, "size_variation": 2}}, None),
        (rb'{"version": "2.6.0"}\n', {"type": "packet_loss", "attributes": {"loss_rate": 0.1}}, "2.6.0"),
        (b'{"version": "2.10.0"}\n', {"type": "reset_peer", "attributes": {}}, None),
        (b'{"version": "2.12.0"}\n', {"type": "packet_loss", "attributes": {"loss_rate": 0.1}}, "2.12.0"),
        (b'{"version": "git"}\n', {"type": "packet_loss", "attributes": {"loss_rate": 0.1}}, None),
    ],
)
def test_a_server_is_refused_only_for_a_toxic_that_it_is_too_old_for(start_mock, reply, keys, refused):
    mock = start_mock()
    mock.reply = reply
    with pytest.raises(RigError, match=f"Toxiproxy {refused} is too old") if refused else nullcontext():
        mock.client.require(toxic(**keys))
    assert mock.seen[-1] == ("GET", "/version", None)


def test_a_silent_server_has_a_deadline(monkeypatch):
    monkeypatch.setattr(toxiproxy_client, "DEADLINE", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = ToxiproxyClient(silent.getsockname()[1])
        with pytest.raises(RigError, match=r"did not answer .*ReadTimeout"):
            client.create_proxy("10.200.1.2:80", "10.200.1.4:80")


def test_no_server_waits_for_another(start_mock):
    mocks = [start_mock() for _ in range(8)]
    all_asked = threading.Barrier(len(mocks), timeout=5)
    for mock in mocks:
        mock.before_changing = all_asked.wait
    for wanted, held in ((toxic(), 1), (None, 0)):
        set_toxic([mock.client for mock in mocks], "fault1", wanted)
        assert {len(mock.toxics) for mock in mocks} == {held}


def test_the_library_still_serves_other_code_in_the_process(start_mock, monkeypatch):
    mock = start_mock()
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(toxiproxy.api.APIConsumer, "port", mock.server_port)
    mock.seen.clear()
    assert toxiproxy.Toxiproxy().proxies() == {}
    assert mock.seen == [("GET", "/proxies", None)]


@pytest.mark.skipif(HAS_SERVER, reason="Toxiproxy is installed")
def test_without_a_server_nothing_starts(tmp_path):
    run = play(tmp_path, SCENARIO)
    assert run.code == 4
    assert f"put {PROGRAM} on the PATH" in run.output
    assert not os.path.exists(run.folder)


@needs_root
@pytest.mark.skipif(not HAS_SERVER, reason=f"neither {PROGRAM} nor its image is here")
def test_toxics_through_a_real_server_and_an_http_fault_behind_it(tmp_path):
    reset = LATENCY | {"name": "reset", "at": "4.1s", "for": "1s", "type": "reset_peer", "attributes": {}}
    refusal = {"name": "refusal", "at": "5.6s", "for": "1s", "fault": "http", "service": "app", "status": 503}
    run = play(tmp_path, SCENARIO | {"timeline": [LATENCY, reset, refusal]})
    during = run.stressed["during"]
    assert during["toxic"]["metrics"]["latency_p50"] >= 0.7
    assert during["reset"]["outcomes"]["error"] >= 3
    assert during["refusal"]["outcomes"]["declined"] >= 3
    assert run.stressed["faults"][0]["touched"]["packets"] > 0
    assert run.events("request")[-1]["status"] == 200
