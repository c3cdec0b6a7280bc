import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from testbed.errors import RigError
from testbed.faults.toxic import Toxic
from testbed.rig.proxies.toxiproxy import PROGRAM, ToxiproxyApi, official_image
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


@pytest.fixture
def mock():
    """Keeps toxics as Toxiproxy's API does."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            server.seen.append((self.command, self.path, body))
            if self.command == "POST" and self.path.endswith("toxics"):
                server.toxics.append(body | server.garble)
            elif self.command == "DELETE":
                server.toxics.clear()
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(server.toxics).encode())

        do_GET = do_POST = do_DELETE = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.toxics, server.garble, server.status = [], [], {}, 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_requests_that_are_sent(mock, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{mock.server_port}")  # It would show as a whole URL.
    api = ToxiproxyApi(mock.server_port)
    api.create_proxy("10.200.1.2:80", "10.200.1.4:80")
    api.add("fault1", Toxic.from_typed(LATENCY | {"toxicity": "50%", "stream": "upstream"}, Path()))
    api.remove("fault1")
    toxics = "/proxies/service/toxics"
    toxic = {"name": "fault1", "type": "latency", "stream": "upstream", "toxicity": 0.5}
    assert mock.seen == [
        (
            "POST",
            "/proxies",
            {"name": "service", "listen": "10.200.1.2:80", "upstream": "10.200.1.4:80", "enabled": True},
        ),
        ("POST", toxics, toxic | {"attributes": {"latency": 700}}),
        ("GET", toxics, None),
        ("DELETE", f"{toxics}/fault1", None),
        ("GET", toxics, None),
    ]


def test_a_toxic_that_is_refused_or_reads_back_wrong_is_an_error(mock):
    api, toxic = ToxiproxyApi(mock.server_port), Toxic.from_typed(LATENCY, Path())
    mock.garble = {"attributes": {"latency": 0}}
    with pytest.raises(RigError, match="did not take"):
        api.add("fault1", toxic)
    mock.status = 500
    with pytest.raises(RigError, match="refused POST"):
        api.add("fault1", toxic)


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
