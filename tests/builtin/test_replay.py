"""Replies are recorded from an endpoint on loopback, and played with that endpoint gone."""

import gzip
import hashlib
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from testbed.errors import InputError
from testbed.rig.proxies.recorder import without_credentials
from testbed.scenario.resolve import load_plan
from testbed.workload.recordings import read_recording
from tests.support.runs import needs_root, play, write_scenario
from tests.support.stand_ins import stand_in

KEY, COOKIE, ISSUED = "sk-9f8Kq2LmZx71Ab", "c00kie-Value-123", "issued-0123456789"


class Endpoint(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Set-Cookie", f"session={COOKIE}")
        if self.path.startswith("/base/stream"):
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for piece in (b"data: one\n\n", b"data: two\n\n", b""):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                time.sleep(0.3 * bool(piece))
            return
        said = {"answer": asked["q"].upper(), "you": self.headers["Authorization"], "access_token": ISSUED}
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", len(body := gzip.compress(json.dumps(said).encode())))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/base"
        server.shutdown()


def scenario(service, key=KEY, question="zinc"):
    asks = {"rate": "2/s", "arrivals": "even", "headers": {"Authorization": f"Bearer {key}"}}
    asks["json"] = {"q": question, "api_key": key, "user": "{{ id }}"}
    return {
        "services": {"llm": service | {"site": "cloud", "aliases": ["api.llm.example"]}},
        "load": [
            asks | {"name": p, "url": f"https://api.llm.example/{p}?key={key}"} for p in ("ask", "stream")
        ],
        "duration": "1s",
    }


@needs_root
def test_what_was_recorded_is_replayed_with_its_timing_and_no_credentials(tmp_path):
    with endpoint() as url:
        first = play(tmp_path, scenario({"external": url, "record": True}), out="first")
    assert {event["status"] for event in first.events("request")} == {200}, first.output
    recording = first.folder / "recordings" / "llm.jsonl"
    assert not any(secret in recording.read_text() for secret in (KEY, COOKIE, ISSUED, "zinc"))

    replays = {"builtin": "replay", "recording": str(recording), "ignore": ["user"]}
    again = scenario(replays, key="another-dummy")
    again["load"].append(scenario(replays, question="iron")["load"][0] | {"name": "new"})
    second = play(tmp_path, again, out="second")
    replies = {event["load"]: event for event in second.events("request")}
    assert json.loads(replies["ask"]["body"])["answer"] == "ZINC", second.output
    assert "two" in json.dumps(replies["stream"])
    assert replies["stream"]["latency"] >= 0.59
    assert (replies["new"]["status"], "no_recording" in replies["new"]["body"]) == (404, True)
    (doubt,) = (event for event in second.events("doubt") if event["kind"] == "no_recording")
    assert (doubt["detail"].endswith("POST /ask: the nearest differs in q"), second.code) == (True, 3)


def test_replies_to_one_request_come_in_order_and_a_cut_one_is_cut(tmp_path):
    path = hashlib.sha256(b'"GET /job"').hexdigest()[:24]
    line = {"request": {"(path)": path}, "status": 200, "headers": {}, "after": 0, "pieces": [[0, 1], [0, 1]]}
    endings = [{"body": "edited, and longer"}, {"base64": "/wA="}, {"body": "par", "is_cut": True}]
    (tmp_path / "saved").write_text("\r\n".join(json.dumps(line | ending) for ending in endings))
    script = {"exchanges": read_recording(tmp_path / "saved"), "ignore": []}
    with stand_in(tmp_path, "replay", script) as url:
        assert requests.get(f"{url}/job", timeout=30).text == "edited, and longer"
        assert requests.get(f"{url}/job?api_key=x", timeout=30).content == b"\xff\0"
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            requests.get(f"{url}/job", timeout=30)
        assert "differs in ?page_token" in requests.get(f"{url}/job?page_token=2", timeout=30).text
        assert "none has that path" in requests.get(f"{url}/other", timeout=30).text


def test_only_credentials_are_masked():
    said = (
        b'{"token": "Hello", "text": "the key: turn it", "password": "a\\"b", "url": "/f?n=1&sig=abcdefgh"}'
    )
    masked = json.loads(without_credentials(said, []))
    assert masked == {
        "token": "Hello",
        "text": "the key: turn it",
        "password": "****",
        "url": "/f?n=1&sig=********",
    }


@pytest.mark.parametrize(
    ("text", "error"), [("", "holds no recorded reply"), ("\n{}", ":2: not a reply"), ("{", ":1: ")]
)
def test_a_bad_recording_is_named(tmp_path, text, error):
    (tmp_path / "saved").write_text(text)
    with pytest.raises(InputError, match=error):
        read_recording(tmp_path / "saved")


@pytest.mark.parametrize(
    ("service", "error"),
    [
        ({"external": "127.0.0.1:9", "record": True}, "needs `external` to be a URL"),
        ({"builtin": "replay"}, "needs a `recording`"),
        ({"builtin": "replay", "recording": ".", "ttft": "1s"}, "only for a service with `builtin: llm`"),
        ({"builtin": "llm", "ignore": ["user"]}, "only for a service with `builtin: replay`"),
    ],
)
def test_keys_that_would_do_nothing_are_refused(tmp_path, service, error):
    with pytest.raises(InputError, match=error):
        load_plan(write_scenario(tmp_path, scenario(service)))
