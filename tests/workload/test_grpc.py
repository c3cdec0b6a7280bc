"""The real worker, against a grpcio server."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from testbed.errors import ExitCode, InputError
from testbed.wire.load import Role
from tests.support.runs import SERVICES, local, needs_root
from tests.support.runs import play as run
from tests.support.workers import end, picked, play, prepared

PROTO = str(SERVICES / "protos/clinic/model.proto")
LOCUSTFILE = """
import grpc, grpc.experimental.gevent, locust

grpc.experimental.gevent.init_gevent()

class Asker(locust.User):
    wait_time = locust.constant(60)

    @locust.task
    def ask(self):
        reply = grpc.insecure_channel(self.host).unary_unary("/clinic.Model/Ask")(b"", timeout=20)
        self.environment.events.request.fire(
            request_type="grpc", name="ask", response_time=1, response_length=0, response=reply
        )
"""


@contextmanager
def serving(*options, cwd=None):
    command = local("grpc_model.py", "127.0.0.1:0", *options)["command"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=cwd) as process:
        try:
            yield f"grpc{'s' * ('tls' in options)}://app:{int(process.stdout.readline())}/clinic.Model"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def model():
    with serving("reflection") as url:
        yield url


def test_statuses_become_outcomes(model, start, each_of):
    expected = {
        "héllo": {"status": 200, "body": '{"text":"héllo","raw":"héllo!","label":0}'},
        "key": {"body": '{"text":"s3","raw":"key!","label":0}'},
        "UNAVAILABLE": {"status": 503, "body": '{"error":"not now","code":"UNAVAILABLE"}'},
        "RESOURCE_EXHAUSTED": {"status": 429},
        "INTERNAL": {"status": 500},
        "hang": {"end": "timeout"},
    }
    question = {"text": "{{ input }}", "raw": "{{ input }}", "tensors": {"a": "!"}}
    keys = {"url": f"{model}/Ask", "json": question, "headers": {"X-Key": "s3"}, "deadline": "3s"}
    assert picked(play(start(**keys, proto=PROTO, **each_of(expected))), expected) == expected


def test_a_stream_is_put_together_and_its_last_status_counts(model, start, each_of):
    expected = {
        "": {"status": 200, "body": "Give 5 ml", "pieces": 3},
        "INTERNAL": {"status": 500, "pieces": 3},
    }
    events = play(start(url=f"{model}/Chat", json={"text": "{{ input }}"}, **each_of(expected)))
    assert picked(events, expected) == expected


@pytest.mark.parametrize(("connection", "peers"), [("new", 3), ("reuse", 1)])
def test_calls_share_a_connection_only_if_asked_to(model, start, connection, peers):
    events = play(start(url=f"{model}/Ask", proto=PROTO, rate="30/s", duration=0.1, connection=connection))
    assert len({event["headers"]["peer"] for event in events}) == peers


def test_steps_stream_messages_save_a_tensor_and_send_a_file(model, start, tmp_path):
    (tmp_path / "file.bin").write_bytes(b"\xff\x00")
    (tmp_path / "rows.csv").write_text("input\nfile.bin\n")
    steps = [
        {"url": f"{model}/Infer", "save": {"a": "$.outputs[0].data[0]", "b": "$.outputs[1].data"}},
        {
            "url": f"{model}/Join",
            "json": [{"text": "{{ a }}"}, {"text": "is {{ b }}"}],
            "save": {"c": "$.text"},
        },
        {"url": f"{model}/Ask", "json": {"text": "{{ c }}", "raw": "{{ input | base64 }}"}},
    ]
    (event,) = play(start(url=None, steps=steps, dataset="rows.csv"))
    assert json.loads(event["body"]) == {"text": "cat is [0.5,2.0]", "raw": "/wA=", "label": 0}


def test_speech_is_streamed_both_ways(model, start, clip):
    (event,) = play(start(url=f"{model}/Listen", proto=PROTO, json={"language": "sw"}, audio={}, **clip))
    assert [change["text"] for change in event["transcripts"]] == ["3200", "6400", "9600", "9600 bytes of sw"]
    assert event["body"] == "9600 bytes of sw" and event["latency"] >= 0.3


def test_a_server_that_was_not_reached_has_not_declined(start, serve, stack):
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    ports = {closed.getsockname()[1]: "connection refused"}
    ports[serve(BaseHTTPRequestHandler).server_port] = "the gRPC handshake failed|connection reset"
    for port, errors in ports.items():
        keys = {"url": f"grpc://app:{port}/clinic.Model/Ask", "rate": "2/s", "connection": "reuse"}
        assert {event.get("error") for event in play(start(**keys, proto=PROTO))} <= set(errors.split("|"))


def test_tls_is_verified_and_a_server_without_reflection_says_so(start, certificate, tmp_path):
    with serving("tls", cwd=tmp_path) as url:
        assert "certificate refused" in play(start(url=f"{url}/Ask", proto=PROTO))[0]["error"]
        assert play(start(url=f"{url}/Ask", proto=PROTO, ca="crt"))[0]["status"] == 200
        assert "has no reflection" in play(start(url=f"{url}/Ask", ca="crt"))[0]["error"]


def test_a_locustfile_s_own_channel_finds_a_service_by_name(model, workers, workload, tmp_path, stack):
    (tmp_path / "users.py").write_text(LOCUSTFILE)
    keys = {"locustfile": "users.py", "url": model.rpartition("/")[0], "rate": None, "arrivals": "poisson"}
    stack.callback(end, worker := prepared(workers, [workload(**keys)], role=Role.LOCUSTFILE, duration=3))
    assert [event["status"] for event in play(worker)] == [200]


@pytest.mark.parametrize(
    ("method", "keys", "complaint"),
    [
        ("", {}, "needs a method"),
        ("Asks", {}, "clinic.Model/Ask"),
        ("Ask", {"json": {"txet": "a"}}, 'no field named "txet"'),
        ("Ask", {"json": {"count": "many"}}, "is no clinic.Question"),
        ("Ask", {"json": [{}, {}]}, "takes one message"),
        ("Ask", {"stream": True}, "gives one message"),
        ("Ask", {"body": "a"}, "is only for a URL that begins with"),
        ("Ask", {"proto": "broken.proto"}, "does not compile: .*broken.proto:1"),
        ("Ask", {"proto": "clips.csv"}, "nor a descriptor set"),
        ("Listen", {"audio": {"message": {"sound": "{{ chunk }}"}}, "dataset": "clips.csv"}, '"sound"'),
    ],
)
def test_mistakes_are_found_before_anything_starts(workload, tmp_path, clip, method, keys, complaint):
    (tmp_path / "broken.proto").write_text("message {")
    with pytest.raises((ValueError, InputError), match=complaint):
        workload(**{"url": f"grpc://app/clinic.Model/{method}", "proto": PROTO} | keys)


def test_a_missing_library_names_its_extra(workload, monkeypatch):
    monkeypatch.setitem(sys.modules, "grpc", None)
    with pytest.raises(InputError, match=r"needs grpcio .*lowres-testbed\[grpc\]"):
        workload(url="grpc://app/clinic.Model/Ask")


def scenario(question):
    load = {"url": "grpc://model/clinic.Model/Ask", "json": question, "rate": "1/s", "arrivals": "even"}
    return {
        "profile": "2G",
        "sites": {"device": {"count": 2}},
        "services": {"model": local("grpc_model.py", "0.0.0.0:50051", "reflection", site="cloud")},
        "load": load,
        "duration": "1s",
    }


@needs_root
def test_each_site_calls_across_its_own_link_after_reflection(tmp_path):
    played = run(tmp_path, scenario({"text": "hi"}))
    events = played.events("request")
    assert len({event["headers"]["peer"].split(":")[1] for event in events}) == 2, played.output
    assert all(event["latency"] >= 1.6 for event in events)  # Two round trips.


@needs_root
def test_a_request_that_reflection_shows_not_to_fit_is_bad_input(tmp_path):
    played = run(tmp_path, scenario({"txet": "hi"}))
    assert played.code == ExitCode.BAD_INPUT and 'no field named "txet"' in " ".join(played.output.split())
