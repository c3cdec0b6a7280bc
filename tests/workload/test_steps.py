"""Steps, polls and streams through the real worker."""

import json
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from tests.support.workers import begin, picked, play, results, tell

TOKEN = "a-secret-token"
BEFORE_CONTENT = 0.03


class Service(BaseHTTPRequestHandler):
    """Acts as the input says."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" in asked:
            with suppress(OSError):
                self.chat(asked["messages"])
        else:
            self.reply(
                *{"busy": (429, {}), "nameless": (202, {})}.get(asked["act"], (202, {"id": asked["act"]}))
            )

    def do_GET(self):
        act = self.path.removeprefix("/jobs/")
        self.server.seen.append(act)
        looks = self.server.seen.count(act)
        state = {"slow": "done" if looks == 3 else "queued", "doomed": "failed"}.get(act, "queued")
        self.reply(404 if act == "lost" else 200, {"state": state, "caller": self.headers["Authorization"]})

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def chat(self, messages):
        def send(data):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        self.server.seen.append(self.client_address)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        send(b'data: {"choices": [{"delta": {"role": "assistant"}}]}\n\n')
        time.sleep(BEFORE_CONTENT)
        act = messages[-1]["content"]
        send(b"data: %s\n\n" % json.dumps({"choices": [{"delta": {"content": f"<{act}>"}}]}).encode())
        if act in ("held open", "dropped"):
            send(b'data: {"choices": [{"finish_reason": "stop"}], "model": "small"}\n\n')
        if act == "dropped":
            self.close_connection = True
            return
        if act in ("stalled", "held open"):
            self.rfile.read(1)
        if act != "unfinished":
            send(b"data: [DONE]\n\n")
            time.sleep(0.01)
        send(b"")

    def log_message(self, *_):
        pass


def test_submit_then_poll(start, serve, each_of):
    expected = {
        "slow": {
            "end": "reply",
            "attempts": 1,
            "body": '{"state": "done", "caller": "[token]"}',
            "step": None,
        },
        "doomed": {"end": "error", "error": "the job failed, by `poll.fail`", "step": "wait"},
        "lost": {"end": "reply", "status": 404, "step": "wait"},
        "busy": {"end": "reply", "status": 429, "step": "1"},
        "nameless": {"end": "error", "error": "the reply has nothing to save as job", "step": "1"},
    }
    server = serve(Service)
    signs = {
        key: {"json": "$.state", "equals": state} for key, state in (("until", "done"), ("fail", "failed"))
    }
    steps = [
        {"url": server.url, "json": {"act": "{{ input }}"}, "save": {"job": "$.id"}},
        {"name": "wait", "url": server.url + "/jobs/{{ job }}", "poll": {"every": "10ms"} | signs},
    ]
    load = {"steps": steps, "headers": {"Authorization": "{{ token }}"}} | each_of(expected)
    worker = start(setup=[{"url": server.url, "save": {"token": "$.t"}}], url=None, **load)
    assert picked(play(worker, saved={"device": {"token": TOKEN}}), expected) == expected
    assert (server.seen.count("slow"), server.seen.count("doomed")) == (3, 1)


def test_a_job_that_never_ends_times_out_in_its_step(start, serve):
    poll = {"every": "10ms", "until": "$.done"}
    url = serve(Service).url + "/jobs/stuck"
    steps = [{"name": "wait", "url": url, "poll": poll}, {"url": url}]
    (event,) = play(start(url=None, steps=steps, deadline="300ms"))
    assert (event["end"], event["latency"], event["step"]) == ("timeout", 0.3, "wait")


def test_how_streams_end(start, serve, each_of):
    expected = {
        "whole": {"end": "reply", "body": "<whole>", "tokens": 1, "stall": 0},
        "unfinished": {"end": "error", "error": "the stream ended without [DONE]", "tokens": 1},
        "stalled": {"end": "timeout", "tokens": 1},
        "held open": {"end": "reply", "finish": "stop", "stall": 0},
        "dropped": {"end": "reply", "events": [{"choices": [{"finish_reason": "stop"}], "model": "small"}]},
    }
    load = {"protocol": "openai-chat", "deadline": "1s", "fallback": {"json": "$.model"}} | each_of(expected)
    events = play(start(url=serve(Service).url, **load))
    assert picked(events, expected) == expected
    assert min(event["ttft"] for event in events) >= BEFORE_CONTENT
    (stalled,) = (event for event in events if event["end"] == "timeout")
    assert round(stalled["ttft"] + stalled["stall"], 4) == 1


def test_a_conversation_keeps_its_connection(start, serve):
    server = serve(Service)

    def turn(text, **more):
        return {
            "url": server.url,
            "protocol": "openai-chat",
            "json": {"messages": [{"content": text}]},
        } | more

    steps = [turn("hello", save={"said": "$"}), turn("again {{ said }}")]
    events = play(start(url=None, steps=steps, connection="reuse", rate="10/s", duration=0.3))
    assert [event["body"] for event in events] == ["<again <hello>>"] * 3
    assert len(set(server.seen)) < 6


def test_handing_over_sends_each_request_once(start, serve):
    load = {"url": serve(Service).url, "json": {"act": "any"}, "rate": "40/s", "duration": 1.25}
    first, *helpers = (start(**load) for _ in range(3))
    zero = time.monotonic()
    begin(first, zero=zero)
    events = []
    for helper in helpers:
        tell(first, {"ask": 0, "order": "hand over"})
        while "answer" not in (message := json.loads(first.stdout.readline())):
            events += [message] if message["type"] == "request" else []
        begin(helper, zero=zero, share=message["answer"]["share"])
    shares = [results(worker) for worker in (first, *helpers)]
    assert all(shares)
    assert Counter(event["id"] for share in (events, *shares) for event in share) == {
        f"load-{n}": 1 for n in range(50)
    }
