"""Both variants over real HTTP, against a mock reader on loopback."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection

import pytest
from clinic_rag import device
from clinic_rag.breaker import Breaker
from clinic_rag.client import ReaderClient, ReaderError
from clinic_rag.corpus import HANDBOOK, load_corpus
from clinic_rag.retrieval import Index
from clinic_rag.server import RequestError, Route, Server
from clinic_rag.variants import Resilient

Start = Callable[[Mapping[str, Route]], int]

QUESTION = json.dumps({"question": "What fuel does the backup generator run on?"})
FROM_READER = (200, {"answer": "From the reader.", "degraded": False})
FROM_FALLBACK = (200, {"answer": "The backup generator runs on diesel.", "degraded": True})


class MockReader:
    def __init__(self, start: Start) -> None:
        self.requests: list[object] = []
        self.failing = False
        self.reachable = threading.Event()
        self.reachable.set()
        self.url = f"http://127.0.0.1:{start({'/read': self.read})}"

    def read(self, request: object) -> Mapping[str, object]:
        self.requests.append(request)
        self.reachable.wait(10)
        if self.failing:
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "overloaded")
        return {"answer": "From the reader."}


@pytest.fixture
def start() -> Iterator[Start]:
    with ExitStack() as stack:

        def start_server(routes: Mapping[str, Route]) -> int:
            server = stack.enter_context(Server(("127.0.0.1", 0), routes))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server.server_address[1]

        yield start_server


@pytest.fixture
def reader(start: Start) -> Iterator[MockReader]:
    mock = MockReader(start)
    yield mock
    mock.reachable.set()


def ask(port: int, body: str = QUESTION) -> tuple[int, object]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("POST", "/ask", body)
        with connection.getresponse() as response:
            return response.status, json.load(response)


def start_device(start: Start, reader: MockReader, variant: str) -> int:
    return start(device.configure({"VARIANT": variant, "READER_URL": reader.url}))


def start_resilient(start: Start, reader: MockReader, breaker: Breaker, timeout: float) -> int:
    index = Index(load_corpus(HANDBOOK))
    return start(
        device.routes(index.search, Resilient(ReaderClient(reader.url), index.extract, breaker, timeout))
    )


@pytest.mark.parametrize("variant", ["naive", "resilient"])
def test_passes_retrieved_passages_to_the_reader(start: Start, reader: MockReader, variant: str) -> None:
    assert ask(start_device(start, reader, variant)) == FROM_READER
    assert "runs on diesel" in json.dumps(reader.requests)


def test_only_resilient_answers_when_the_reader_fails(start: Start, reader: MockReader) -> None:
    reader.failing = True
    assert ask(start_device(start, reader, "naive")) == (502, {"error": "the reader replied 503"})
    assert ask(start_device(start, reader, "resilient")) == FROM_FALLBACK


def test_only_resilient_answers_while_the_reader_is_silent(start: Start, reader: MockReader) -> None:
    reader.reachable.clear()
    with ThreadPoolExecutor() as pool:
        naive = pool.submit(ask, start_device(start, reader, "naive"))
        assert ask(start_resilient(start, reader, Breaker(), timeout=0.1)) == FROM_FALLBACK
        assert not wait([naive], timeout=0.1).done
        reader.reachable.set()
        assert naive.result(10) == FROM_READER


def test_an_open_breaker_spares_the_reader_until_a_probe_succeeds(start: Start, reader: MockReader) -> None:
    breaker = Breaker(threshold=2, clock=lambda: 0)
    port = start_resilient(start, reader, breaker, timeout=10)
    reader.failing = True
    assert [ask(port), ask(port)] == [FROM_FALLBACK] * 2

    reader.failing = False
    reader.reachable.clear()
    assert [ask(port) for _ in range(5)] == [FROM_FALLBACK] * 5

    reader.reachable.set()
    deadline = time.monotonic() + 10
    while breaker.is_open and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(reader.requests) == 3  # Two failures and one probe.
    assert ask(port) == FROM_READER


def test_the_timeout_covers_a_reply_that_trickles() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)

        def trickle() -> None:
            with suppress(OSError), listener.accept()[0] as peer:
                peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n")
                for _ in range(500):
                    peer.sendall(b" ")
                    time.sleep(0.02)

        sender = threading.Thread(target=trickle, daemon=True)
        sender.start()
        with pytest.raises(ReaderError, match=r"within 0\.3 s"):
            ReaderClient(f"http://127.0.0.1:{listener.getsockname()[1]}").read_within(0.3, "Why?", [])
        sender.join(5)
        assert not sender.is_alive()  # The abandoned call hung up.


def test_a_question_is_not_sent_once_its_lookup_has_outlasted_the_timeout(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    link_is_up, look_up = threading.Event(), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *keys: link_is_up.wait(10) and look_up(*keys))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        with pytest.raises(ReaderError, match=r"within 0\.1 s"):
            ReaderClient(f"http://127.0.0.1:{listener.getsockname()[1]}").read_within(0.1, "Why?", [])
        link_is_up.set()
        with listener.accept()[0] as peer:
            peer.settimeout(10)
            assert peer.recv(99) == b""


@pytest.mark.parametrize("body", ["{", "[]", '{"question": 3}', '{"question": " "}'])
def test_a_bad_request_gets_400(start: Start, reader: MockReader, body: str) -> None:
    assert ask(start_device(start, reader, "resilient"), body)[0] == 400
    assert reader.requests == []


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"VARIANT": "brave"}, "naive or resilient"), ({"READER_URL": "reader:8000"}, "must look like")],
)
def test_a_bad_setting_is_refused_at_start(setting: dict[str, str], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        device.configure(setting)
