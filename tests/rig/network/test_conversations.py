"""The calls that are found in made-up TCP segments."""

import pytest

from testbed.history.calls import trace_checksum
from testbed.rig.network.call_heads import HTTP2_PREFACE, route_of
from testbed.rig.network.conversations import ACK, FIN, PSH, RST, SYN, Conversations, Segment

CALLER, SERVICE = b"\1\1\1\1", b"\2\2\2\2"
GET, OK = b"GET /v1/chat HTTP/1.1\r\nHost: llm\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"


class Wire:
    def __init__(self, is_accepted=True):
        self._seen, self._next = Conversations(CALLER), {True: 1000, False: 5000}
        self.send(0, flags=SYN)
        if is_accepted:
            self.reply(0.001, flags=SYN | ACK)

    def send(self, t, data=b"", flags=PSH | ACK, is_sent=True):
        ends = (CALLER, SERVICE, 40000, 80) if is_sent else (SERVICE, CALLER, 80, 40000)
        self._last = Segment(t, ends, self._next[is_sent], self._next[not is_sent], flags, len(data), data)
        self._next[is_sent] += len(data) + bool(flags & (SYN | FIN))
        self._seen.see(self._last)

    def reply(self, t, data=b"", flags=PSH | ACK):
        self.send(t, data, flags, is_sent=False)

    def resend(self, t):
        self._seen.see(self._last._replace(t=t))

    def calls(self):
        self._seen.finish()
        return self._seen.finished

    def summary(self):
        return [(call.start, call.end, call.ending) for call in self.calls()]


def record(kind, size):
    return bytes([kind, 3, 3]) + size.to_bytes(2) + b"\1" * size


def test_each_request_on_a_kept_connection_is_a_call_and_a_retransmission_is_none():
    wire = Wire()
    wire.send(0.002, GET.replace(b"Host", b"Traceparent: 00-" + b"A1" * 16 + b"-0011223344556677-01\r\nHost"))
    wire.reply(0.1, OK)
    wire.send(1, GET)
    wire.resend(1.2)
    wire.reply(1.3, b"HTTP/1.1 503 Busy\r\n\r\n")
    assert wire.summary() == [(0, 0.1, 200), (1, 1.3, 503)]
    assert [(call.route, call.trace, call.connects) for call in wire.calls()] == [
        ("GET /v1/chat", trace_checksum(b"a1" * 16), True),
        ("GET /v1/chat", None, False),
    ]


@pytest.mark.parametrize(("is_sent", "flags", "ending"), [(False, RST, "reset"), (True, RST, "abandoned")])
def test_connecting_in_vain_is_one_call(is_sent, flags, ending):
    wire = Wire(is_accepted=False)
    wire.resend(1)
    wire.send(1.5, flags=flags, is_sent=is_sent)
    assert wire.summary() == [(0, 1.5, ending)]


def test_a_connection_that_a_pool_opened_early_is_not_part_of_a_later_call():
    wire = Wire()
    wire.send(3, GET)
    wire.reply(3.1, OK)
    assert wire.summary() == [(0, 0.001, "connected"), (3, 3.1, 200)]


def test_in_an_unreadable_protocol_each_turn_is_a_call_but_logging_in_is_none():
    wire = Wire()
    for t, command in (
        (0.002, b"AUTH x\r\n"),
        (0.004, b"GET key\r\n"),
        (1, b"GET key\r\n"),
        (2, b"GET key\r\n"),
    ):
        wire.send(t, command)
        wire.reply(t + 0.001, b"+OK\r\n")
    assert [(call.start, call.ending, call.route) for call in wire.calls()] == [
        (start, "answered", None) for start in (0, 1, 2)
    ]


def test_a_tls_handshake_and_goodbye_are_no_calls():
    wire = Wire()
    wire.send(0.002, record(0x16, 512))
    wire.reply(0.05, record(0x16, 122) + record(0x17, 1500))
    wire.send(0.051, record(0x14, 1) + record(0x17, 69))
    for t in (0.052, 1):
        wire.send(t, record(0x17, 200))
        wire.reply(t + 0.25, record(0x17, 300))
    wire.send(2, record(0x17, 19))
    wire.send(2, flags=FIN | ACK)
    assert wire.summary() == [(0, 0.302, "answered"), (1, 1.25, "answered")]


def test_in_http2_only_a_new_stream_is_a_call():
    def frame(kind):
        return b"\0\0\10" + bytes([kind]) + bytes(13)

    wire = Wire()
    for t, data in ((0.002, HTTP2_PREFACE + frame(4) + frame(1)), (1, frame(6)), (2, frame(1) + frame(0))):
        wire.send(t, data)
        wire.reply(t + 0.1, frame(0))
    assert [call.start for call in wire.calls()] == [0, 2]


@pytest.mark.parametrize(
    ("target", "saved"),
    [
        ("/v1/chat/completions?key=hunter2", "/v1/chat/completions"),
        ("/users/4711/Amina/a@b.org", "/users/*/*/*"),
        ("/bot123:AAHdqTcvCH1vGWJx/send;session=1", "/*/send"),
        ("http://user:hunter2@llm/a/b/c/d/e", "/a/b/c/d"),
    ],
)
def test_a_path_is_saved_without_what_could_name_a_person_or_open_a_door(target, saved):
    assert route_of(f"POST {target} HTTP/1.1\r\n".encode()) == f"POST {saved}"


SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("pieces", "is_closed_by_caller", "unfinished"),
    [
        ([SIZED, b"12345", b"67890"], True, None),
        ([SIZED + b"12345"], True, 9),
        ([SIZED + b"12345"], False, 9),
        ([CHUNKED, b"2\r\nhi\r\n", b"0\r\n\r\n"], True, None),
        ([CHUNKED + b"2\r\nhi\r\n0\r\nNote: x\r\n\r\n"], True, None),
        ([CHUNKED, b"8\r\nid: 0\r\n\r\n\r\n"], True, 9),
        ([OK, b"all until it closes"], False, None),
        ([OK, b"all until it closes"], True, 9),
    ],
)
def test_a_reply_that_never_came_whole_lasts_until_its_connection_ends(
    pieces, is_closed_by_caller, unfinished
):
    wire = Wire()
    wire.send(0.002, GET)
    for number, piece in enumerate(pieces):
        wire.reply(0.5 + number, piece)
    wire.send(9, flags=FIN | ACK, is_sent=is_closed_by_caller)
    (call,) = (seen.record(0) for seen in wire.calls())
    assert (call.ending, call.replied, call.unfinished) == (200, 0.5, unfinished)
    assert (call.sent, call.received) == (len(GET), len(b"".join(pieces)))
