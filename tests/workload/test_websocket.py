"""The real worker, against WebSocket servers on loopback."""

import asyncio
import json
import ssl
import sys
import threading
import time
from base64 import b64decode
from contextlib import suppress

import pytest
from aiohttp import web

from testbed.errors import InputError
from tests.support.runs import REPOSITORY, needs_root
from tests.support.runs import play as run
from tests.support.workers import picked, play

SCRIPTS = {
    "alone": [{"status": "connected"}, {"label": "cat", "score": 0.9}],
    "tokens": [{"type": "sources", "docs": ["x"]}, {"token": "Give"}, {"token": " 5 ml"}, {"type": "done"}],
    "fails": [{"token": "Give"}, {"type": "error", "message": "out of memory"}],
    "stalls": [{"token": "Give"}],
    "closes": [{"token": "Give"}, 1000],
    "crashes": [1011],
    "busy": [1013],
    "silent": [1000],
    "drops": [{"token": "Give"}, None],
    "bare": ["Give", " 5", " ml", "[DONE]"],
}


async def chat(request, seen):
    act = request.match_info["act"]
    if act in ("429", "302", "200"):
        return web.Response(status=int(act), text="no", headers={"Location": "/chat/alone"})
    await (socket := web.WebSocketResponse()).prepare(request)
    seen.append(request.headers)
    async for _ in socket:
        for line in SCRIPTS[act]:
            if line is None:
                request.transport.close()
            elif isinstance(line, int):
                await socket.close(code=line)
            else:
                await socket.send_str(line if isinstance(line, str) else json.dumps(line))
        with suppress(ConnectionError):
            await socket.ping()
    return socket


async def listen(request, seen):
    """Ends at the first message after the sound that is too short to be more of it."""
    await (socket := web.WebSocketResponse()).prepare(request)
    seen.append(request.path_qs)
    has_heard = False
    async for message in socket:
        seen.append((time.monotonic(), message.data))
        if len(message.data) > 500:
            has_heard = True
            await socket.ping()
            await socket.send_json({"partial": "give"})
        elif has_heard:
            await socket.send_json({"text": "give five"})
            await socket.close()
    return socket


@pytest.fixture
def tls():
    return None


@pytest.fixture
def server(tls):
    seen, app, loop = [], web.Application(), asyncio.new_event_loop()
    for path, handler in (("/chat/{act}", chat), ("/{path:.*}", listen)):

        async def handle(request, handler=handler):
            return await handler(request, seen)

        app.router.add_get(path, handle)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield f"ws://app:{runner.addresses[0][1]}", seen
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(runner.cleanup())
    loop.close()


def test_each_way_that_an_answer_can_end(server, start, each_of):
    expected = {
        "tokens": {"status": 200, "body": "Give 5 ml", "pieces": 2, "finish": "stop"},
        "alone": {"status": 200, "body": '{"label": "cat", "score": 0.9}', "ttft": None},
        "fails": {"error": "the stream reported an error: out of memory", "pieces": 1},
        "stalls": {"end": "timeout", "pieces": 1},
        "closes": {"body": "Give", "finish": "unannounced"},
        "crashes": {"error": "the server closed the WebSocket with code 1011"},
        "busy": {"status": 503},
        "silent": {"error": "the server closed the WebSocket without a message"},
        "drops": {"error": "cut short"},
        "429": {"status": 429, "body": "no"},
        "302": {"status": 302},
        "200": {"error": "the server answered as HTTP, and opened no WebSocket"},
    }
    keys = {"url": server[0] + "/chat/{{ input }}", "json": {}, "headers": {"X-Id": "{{ id }}"}}
    events = play(start(**keys, **each_of(expected), deadline="3s"))
    assert picked(events, expected) == expected
    assert {headers["X-Id"] for headers in server[1]} <= {event["id"] for event in events}


def test_each_visit_keeps_one_websocket_for_its_turns(server, start):
    keys = {"url": server[0] + "/chat/bare", "body": "{{ input }}", "turns": ["Dose?", "Sure?"]}
    events = play(start(**keys, rate="5/s", duration=0.4, pause="0.05s"))
    assert [(event["body"], event["pieces"]) for event in events] == [("Give 5 ml", 3)] * 2
    assert len(server[1]) == 2


def test_hearing_a_message_out_is_not_the_server_s_time(server, start):
    (event,) = play(start(url=server[0] + "/chat/alone", body="{{ input }}", turns=["A?", "B?"]))
    first, second = event["steps"]
    assert event["paused"] >= 0.99
    assert second["at"] == pytest.approx(first["at"] + first["latency"] + event["paused"], abs=0.05)


@pytest.mark.parametrize(
    ("keys", "path", "opening", "width", "end"),
    [
        ({"protocol": "vosk"}, "/", '{"config":{"sample_rate":16000}}', 2, '{"eof" : 1}'),
        ({"protocol": "sherpa-onnx"}, "/", None, 4, "Done"),
        (
            {"protocol": "deepgram", "audio": {"encoding": "mulaw"}},
            "/v1/listen?encoding=mulaw&sample_rate=16000&channels=1&interim_results=true",
            None,
            1,
            '{"type":"CloseStream"}',
        ),
        (
            {"protocol": "whisper-live", "model": "tiny", "audio": {"wait": "0.2s"}},
            "/",
            '{"uid":"load-0","language":null,"task":"transcribe","model":"tiny","use_vad":true}',
            4,
            b"END_OF_AUDIO",
        ),
        ({"audio": "{{ input }}"}, "/", None, 2, b""),
    ],
)
def test_a_clip_is_sent_as_its_server_expects_and_no_sooner_than_spoken(
    server, start, clip, keys, path, opening, width, end
):
    worker, began = start(url=server[0], **clip, **keys), time.monotonic()
    (event,) = play(worker)
    asked, *messages = server[1]
    assert (asked, messages.pop(0)[1] if opening else None, messages.pop()[1]) == (path, opening, end)
    assert [len(chunk) for _, chunk in messages] == [1600 * width] * 3
    assert all(at >= began + 0.1 * number for number, (at, _) in enumerate(messages, start=1))
    changes = [(change["text"], change["final"]) for change in event["transcripts"]]
    assert (event["body"], changes) == ("give five", [("give", False), ("give five", True)])
    assert event["ttft"] >= 0.1 and event["latency"] >= 0.3


class TestOverTls:
    @pytest.fixture
    def tls(self, certificate, tmp_path):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "crt", tmp_path / "key")
        return context

    def test_the_certificate_is_verified(self, server, start, clip):
        keys = {"url": server[0].replace("ws:", "wss:"), "protocol": "vosk"} | clip
        assert "certificate refused" in play(start(**keys))[0]["error"]
        assert play(start(**keys, ca="crt"))[0]["body"] == "give five"


def test_sound_can_travel_in_json(server, start, clip):
    audio = {"sample_rate": 8000, "message": {"audio": "{{ chunk }}"}, "end": {"stop": "{{ id }}"}}
    (event,) = play(start(url=server[0], audio=audio, **clip))
    *chunks, end = (json.loads(data) for _, data in server[1][1:])
    assert b"".join(b64decode(chunk["audio"]) for chunk in chunks) == b"\x00\x20" * 2400
    assert (end, event["body"]) == ({"stop": "load-0"}, "give five")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"url": "http://app/", "protocol": "vosk"}, "vosk is only for a URL that begins with ws://"),
        ({"protocol": "openai-chat"}, "openai-chat is only for a URL that begins with http://"),
        ({"method": "POST"}, "is only for a URL that begins with http://"),
        ({"protocol": "vosk", "answer": "$.text"}, "the answer is the transcript"),
        ({"protocol": "vosk", "connection": "reuse"}, "a WebSocket of its own"),
        ({"protocol": "vosk", "model": "big"}, "the one model"),
        ({"protocol": "vosk", "audio": {"encoding": "mulaw"}}, "vosk takes only pcm16"),
        ({"protocol": "vosk", "deadline": "0.2s"}, "no answer could meet the `deadline`"),
        ({"protocol": "deepgram", "url": "ws://app/?sample_rate=8000"}, "but 16000 is sent"),
        ({"audio": {"message": {"a": 1}}}, "where the sound goes"),
        ({"audio": "clips.csv"}, "needs WAV"),
    ],
)
def test_mistakes_are_found_before_anything_starts(workload, clip, keys, complaint):
    with pytest.raises((ValueError, InputError), match=complaint):
        workload(**{"url": "ws://app/"} | clip | keys)


def test_a_missing_library_names_its_extra(workload, monkeypatch):
    monkeypatch.setitem(sys.modules, "websocket", None)
    with pytest.raises(InputError, match=r"needs websocket-client .*lowres-testbed\[websocket\]"):
        workload(url="ws://app/")


@needs_root
def test_the_sample_gives_wer_and_the_time_to_the_first_partial_on_2g(tmp_path):
    shorter = ["--set", "duration=3s", "--set", "reference=false"]
    played = run(tmp_path, REPOSITORY / "scenarios/live-speech.yaml", *shorter)
    assert played.stressed["metrics"]["wer"] == 0, played.output
    # TCP, the handshake and the first sound each take a round trip of 0.8 s.
    assert played.stressed["metrics"]["ttft_p50"] >= 2.4
