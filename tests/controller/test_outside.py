"""`external` and `prepare`, the only ways out of a run."""

import json
import os
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from testbed.spec.external import endpoint_of
from testbed.spec.services import Service
from tests.support.host import run_id_of, traces_of
from tests.support.runs import contained, local, needs_docker, needs_root, play

LOAD = {"rate": "4/s", "arrivals": "even", "deadline": "5s"}


@pytest.fixture
def endpoint(tmp_path):
    """An HTTPS server on the host's loopback, which says what it was asked."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            reply = json.dumps([self.headers["Host"], self.path, body]).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    names = "subjectAltName=DNS:api.clinic.test,IP:127.0.0.1"
    making = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext {names} -keyout key.pem -out ca.pem"
    subprocess.run(["openssl", *making.split()], cwd=tmp_path, check=True, capture_output=True, timeout=60)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


@needs_root
def test_tls_passes_through_and_a_url_becomes_plain_http(tmp_path, endpoint):
    load = LOAD | {"body": "hello", "connection": "reuse"}
    scenario = {
        "links": {"uplink": {"rtt": "100ms"}},
        "services": {
            "api.clinic.test": {"external": f"127.0.0.1:{endpoint}", "site": "cloud"},
            "llm": {"external": f"https://127.0.0.1:{endpoint}/v1/", "site": "cloud"},
        },
        "load": [
            load | {"name": "tls", "url": f"https://api.clinic.test:{endpoint}/a", "ca": "ca.pem"},
            load | {"name": "plain", "url": "http://llm/chat?x=1"},
        ],
        "duration": "4s",
        "timeline": [
            {"name": "limit", "at": "2.1s", "for": "1s", "fault": "http", "service": "llm", "status": 429}
        ],
    }
    run = play(tmp_path, scenario, env=os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
    answered = [r for r in run.events("request") if r.get("status") == 200]
    assert {(r["load"], *json.loads(r["body"])) for r in answered} == {
        ("tls", f"api.clinic.test:{endpoint}", "/a", "hello"),
        ("plain", f"127.0.0.1:{endpoint}", "/v1/chat?x=1", "hello"),
    }, run.output
    assert min(r["latency"] for r in answered) >= 0.1
    assert len(answered) + run.stressed["outcomes"]["declined"] == 32
    assert run.stressed["outcomes"]["declined"] >= 3


@needs_root
def test_an_endpoint_that_cannot_be_reached_is_named(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        scenario = {
            "services": {"api": {"external": f"http://{address}"}},
            "load": LOAD | {"url": "http://api/"},
        }
        run = play(tmp_path, scenario | {"duration": "1s"})
    assert f"cannot reach {address}" in run.stressed["detail"]


def test_an_endpoint_keeps_its_own_name():
    assert Service(external="API.clinic.test:443").host_names() == ["api.clinic.test"]


@pytest.mark.parametrize(
    "text", ["api.clinic.test", "x:0", "x:99999", "ftp://x:21", "x:80/v1", "https://u:p@x", "a b:80"]
)
def test_what_is_no_endpoint(text):
    with pytest.raises(ValueError):
        endpoint_of(text)


@needs_docker
def test_prepare_runs_once_and_each_condition_gets_a_fresh_copy(tmp_path):
    script = "cd /data; stat -c owner=%u model; cat model; echo used >> model; python3 /services/answers.py"
    app = contained("answers.py", volumes=["models:/data"]) | {"command": ["sh", "-c", script]}
    filling = "echo weights >> /data/model; chown 7 /data/model; ls /sys/class/net"
    scenario = {
        "services": {"app": app},
        "prepare": [{"service": "app", "command": ["sh", "-c", filling]}],
        "load": LOAD | {"url": "http://app:8000/"},
        "duration": "1s",
        "reference": True,
    }
    run = play(tmp_path, scenario)
    assert "app: eth0" in run.output
    for condition in ("reference", "stressed"):
        lines = [line.partition("] ")[2] for line in run.log("app", condition).splitlines()]
        assert lines == ["owner=7", "weights", "answering"]
    assert traces_of(run_id_of(run.folder)) == []

    scenario["prepare"][0]["command"] = ["sh", "-c", "echo no such model; exit 3"]
    failed = play(tmp_path, scenario, out="failed")
    assert failed.code == 1
    assert "preparing app ended with code 3. Its last log lines:\n  no such model" in failed.output


@needs_root
def test_a_service_cannot_reach_the_host(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = (
            f"import socket; print(socket.if_nameindex(), socket.socket().connect_ex(('127.0.0.1', {port})))"
        )
        prober = local("answers.py")
        prober["command"][1:] = ["-c", script]
        scenario = {"services": {"app": local("answers.py"), "prober": prober}, "duration": "1s"}
        run = play(tmp_path, scenario | {"load": LOAD | {"url": "http://app:8000/"}})
    assert "'eth0')] 111" in run.log("prober")
