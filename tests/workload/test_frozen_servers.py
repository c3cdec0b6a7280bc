"""A server that accepts connections and never answers hides no request, whatever the protocol."""

import socket
import threading

import pytest

from tests.support.runs import SERVICES
from tests.support.workers import play

REQUESTS = 60  # Far more than any pool of threads or window of messages that a library has by default.
LOADS = {
    "websocket": ("ws://app:{}/", {"json": {}}),
    "grpc": ("grpc://app:{}/clinic.Model/Ask", {"proto": str(SERVICES / "protos/clinic/model.proto")}),
    "mqtt": ("mqtt://app:{}/readings", {}),
}


@pytest.mark.parametrize("name", LOADS)
def test_every_request_is_started_while_none_has_ended(name, start, stack):
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=2 * REQUESTS))
    listener.settimeout(30)
    url, keys = LOADS[name]
    schedule = {"rate": f"{10 * REQUESTS}/s", "duration": 0.1, "deadline": "4s"}
    worker = start(url=url.format(listener.getsockname()[1]), **keys, **schedule)
    events = []
    (playing := threading.Thread(target=lambda: events.extend(play(worker)))).start()
    connections = [stack.enter_context(listener.accept()[0]) for _ in range(REQUESTS)]
    assert all(connection.recv(2**16) for connection in connections)
    connections[0].setblocking(False)
    with pytest.raises(BlockingIOError):  # The first is still waiting.
        while connections[0].recv(2**16):
            pass
    playing.join()
    assert [event["end"] for event in events] == ["timeout"] * REQUESTS
