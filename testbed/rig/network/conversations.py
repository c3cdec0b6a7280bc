"""Finds the calls in one host's TCP segments. No I/O.

A call is an HTTP/1 request, or in any other protocol a turn: a burst from the caller, and what comes back.
Connecting and shaking hands are part of a connection's first call. Retransmissions are no calls.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from testbed.history.calls import Call, Ending
from testbed.rig.network.call_heads import (
    HTTP2_PREFACE,
    hello_of,
    opens_http2_stream,
    route_of,
    status_of,
    trace_of,
)
from testbed.rig.network.reply_ends import ReplyEnd

FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10
Ends = tuple[bytes, bytes, int, int]  # The addresses of the caller and the service, then their ports.

_MOST_CONNECTIONS = 20_000
_POOLED = 0.25  # A connection that lies unused for longer was not opened for the call that then uses it.
_AT_ONCE = 0.02
_MOST_OPENING_TURNS = 6  # Logging in to a database takes several.
_FULL_SEGMENT = 500
_UNPROMPTED = 1.0  # After such a pause, what comes in an unreadable protocol is no part of the reply.
_TLS_HANDSHAKE = (b"\x16\x03", b"\x14\x03")
_TLS_FINISHED = 80  # Bytes, at the most, in TLS 1.3's last handshake message,
_TLS_CONTROL = 48  # and in a goodbye or one of HTTP/2's own frames.
_GOODBYE = 16
_VERIFYING = 3.0  # The longest that a slow client takes to judge a certificate.

IsDeciphered = Callable[[bytes | None], bool]  # By its hello: whether the rig reads the HTTP/1 in this TLS.


class Segment(NamedTuple):
    t: float
    ends: Ends  # Its source comes first.
    sequence: int
    acknowledged: int
    flags: int
    size: int
    data: bytes  # The start of it.

    @classmethod
    def of(cls, packet: bytes, t: float) -> "Segment":
        length, source, target, from_port, to_port, sequence, acknowledged, words, flags = _HEADERS(packet)
        start = 20 + (words >> 4) * 4
        size = max(length, len(packet)) - start
        return cls(
            t, (source, target, from_port, to_port), sequence, acknowledged, flags, size, packet[start:]
        )


_HEADERS = struct.Struct("!2xH8x4s4sHHIIBB").unpack_from


def _is_after(sequence: int, other: int | None) -> bool:
    return other is None or 0 < (sequence - other) % 2**32 < 2**31


@dataclass(slots=True)
class SeenCall:
    ends: Ends
    start: float
    end: float
    ending: int | Ending = "unknown"
    route: str | None = None
    trace: int | None = None
    sequence: int | None = None  # Of its first byte. None until something is asked.
    reply_after: int | None = None  # What the service sent up to this number belongs to earlier calls.
    size: int = 0
    connects: bool = False
    hello: bytes | None = None  # Of its connection.
    is_distrusted: bool = False  # It ended once the certificate had come, with nothing asked.
    connected: float | None = None
    delivered: float = 0
    is_delivered: bool = False  # What it sends later, such as a ping, is no part of its request.
    replied: float | None = None
    reply_end: ReplyEnd | None = None
    unfinished: float | None = None
    sent: int = 0
    received: int = 0

    def waits(self, t: float, is_sending: bool) -> None:
        self.end = t
        self.is_delivered |= not is_sending
        if not self.is_delivered:
            self.delivered = t

    def record(self, route: int | None) -> Call:
        def after(t: float | None) -> float | None:
            return None if t is None else round(max(0, t - self.start), 4)

        times = after(self.connected), after(self.delivered), after(self.replied), after(self.unfinished)
        about = self.ending, route, self.trace, self.connects
        return Call(self.start, round(self.end, 5), *about, *times, self.sent, self.received)


class Connection:
    def __init__(self, syn: Segment, finished: list[SeenCall], is_deciphered: IsDeciphered) -> None:
        self._is_deciphered = is_deciphered
        self._hello: bytes | None = None
        self.opening, self._ends, self._finished = syn.sequence, syn.ends, finished
        self.call: SeenCall | None = SeenCall(syn.ends, syn.t, syn.t, connects=True)
        self.given_up: float | None = None  # By when its socket was found to be gone.
        self._protocol: Literal["http", "http2", "tls", "other"] | None = None
        self._sent: int | None = None
        self._heard: int | None = None
        self._last_sent = syn
        self._opening_turns = _MOST_OPENING_TURNS

    def finish(self, ending: Ending | None = None, t: float | None = None) -> None:
        """`ending` and `t` are for a call that has had no reply."""
        call, self.call = self.call, None
        if call is None:
            return
        call.hello = self._hello
        if (end := call.reply_end) and end.is_unfinished and not (end.ends_by_closing and ending == "closed"):
            call.unfinished = t or call.unfinished
        if t is not None and call.ending == "connected" and t - call.end < _VERIFYING:
            call.is_distrusted = self._is_deciphered(self._hello)
        if self.given_up is not None:
            ending = "abandoned"
            t = t if t is not None and t <= self.given_up else None
        if ending and (call.ending == "unknown" or (call.ending == "connected" and ending == "reset")):
            call.ending, call.end = ending, t or call.end
        self._finished.append(call)

    def from_caller(self, segment: Segment) -> None:
        call = self.call
        if segment.size:
            self._asked(segment)
            if (asking := self.call) and asking.sequence is not None and asking.replied is None:
                asking.sent = ((self._sent or 0) - asking.sequence) % 2**32
                asking.is_delivered &= self._protocol != "http"
        elif segment.flags & SYN and call is not None and call.ending == "unknown":
            call.end = max(call.end, segment.t)
        if segment.flags & (RST | FIN):
            if self._is_saying_goodbye(segment.t):
                self.call = None
            self.finish("abandoned", segment.t)

    def _is_saying_goodbye(self, t: float) -> bool:
        call = self.call
        is_brief = call is not None and 0 < call.size <= _GOODBYE and t - call.start < _AT_ONCE
        return is_brief and call is not None and call.ending == "unknown" and not self._opening_turns

    def from_service(self, segment: Segment) -> None:
        call = self.call
        if call is None:
            return
        if self.given_up is not None and segment.t > self.given_up:
            self.finish()
            return
        if segment.flags & SYN and call.sequence is None and call.ending == "unknown":
            call.ending, call.end = "connected", segment.t
        elif segment.size and _is_after(segment.sequence, call.reply_after):
            self._replied(call, segment)
        if segment.flags & (RST | FIN):
            self.finish("reset" if segment.flags & RST else "closed", segment.t)

    def _replied(self, call: SeenCall, segment: Segment) -> None:
        if call.sequence is None:  # A greeting, or its side of a handshake.
            if call.ending == "unknown" or segment.t - call.end < _POOLED:
                call.ending, call.end = "connected", segment.t
            return
        if (
            call.route is not None
            and not isinstance(call.ending, int)
            and (status := status_of(segment.data))
        ):
            if status == 101:
                self._protocol = "other"
            elif status < 200:
                return
            call.ending, call.reply_end = status, ReplyEnd(segment.data, status, call.route)
            if call.replied is not None:  # Its head was lost on the way, and came after its body.
                call.end, call.reply_end = segment.t, None
        elif call.ending == "unknown":
            call.ending = "answered"
        elif segment.t - call.end > _UNPROMPTED and not self._is_http(segment):
            return
        if _is_after(last := segment.sequence + segment.size, self._heard):
            self._heard, call.end, call.replied = last, segment.t, call.replied or segment.t
            call.received = (last - 1 - (call.reply_after or 0)) % 2**32
            if call.reply_end is not None:
                call.reply_end.see(segment.data, segment.size, call.received)

    def _is_http(self, segment: Segment) -> bool:
        return self._protocol == "http" or (segment.size > _TLS_CONTROL and self._is_deciphered(self._hello))

    def _asked(self, segment: Segment) -> None:
        call, route = self.call, route_of(segment.data)
        is_new = _is_after(segment.sequence + segment.size, self._sent)
        if is_new:
            self._sent = segment.sequence + segment.size
        if route is not None and (is_new or (call is not None and call.route is None)):
            if not is_new and call is not None:  # Its head was lost on the way, and came after its body.
                call.route, call.trace = route, trace_of(segment.data)
            else:
                self._begin(segment, route, trace_of(segment.data))
            self._protocol = "http"
        elif is_new and self._protocol != "http":
            self._take_turn(segment)
            self._last_sent = segment

    def _take_turn(self, segment: Segment) -> None:
        call, data = self.call, segment.data
        if self._protocol is None:
            is_tls = data.startswith(_TLS_HANDSHAKE)
            self._protocol = "tls" if is_tls else "http2" if data.startswith(HTTP2_PREFACE) else "other"
            self._hello = hello_of(data)
        has_asked = call is not None and call.sequence is not None
        if self._protocol == "tls" and not has_asked and _is_tls_handshake(segment):
            if call is not None and data[5:6] == b"\1":  # The client's hello, which awaits an answer.
                call.ending, call.end = "unknown", segment.t
            return
        if self._protocol == "tls" and segment.size <= _TLS_CONTROL:
            return
        if self._protocol == "http2" and not opens_http2_stream(data):
            return
        if call is not None and has_asked:
            before = self._last_sent
            is_more = before.size >= _FULL_SEGMENT or segment.t - before.t < _AT_ONCE
            is_more = is_more or self._is_deciphered(self._hello)  # HTTP/1 asks one thing at a time.
            if call.ending == "unknown" and is_more and self._protocol != "http2":
                return
            if self._protocol == "other" and self._opening_turns and segment.t - call.end < _AT_ONCE:
                self._opening_turns -= 1
                call.ending, call.end, call.replied, call.is_delivered = "unknown", segment.t, None, False
                return
            self._opening_turns = 0
        self._begin(segment, None, None)

    def _begin(self, segment: Segment, route: str | None, trace: int | None) -> None:
        call = self.call
        if call is None or call.sequence is not None or segment.t - call.end > _POOLED:
            self.finish()
            call = self.call = SeenCall(self._ends, segment.t, segment.t)
        elif route and segment.t - call.end > _AT_ONCE:  # A pool may have connected before it was needed.
            call.start = segment.t
        call.connected = call.end if call.ending == "connected" else None
        call.end, call.ending, call.route, call.trace = segment.t, "unknown", route, trace
        call.sequence, call.reply_after, call.size = segment.sequence, segment.acknowledged - 1, segment.size
        call.is_delivered = False


def _is_tls_handshake(segment: Segment) -> bool:
    """Unless a request rides in the same segment."""
    at, data, encrypted = 0, segment.data, 0
    if data[1:2] != b"\3":  # The rest of a long hello.
        return True
    while at + 5 <= len(data):
        size = 5 + int.from_bytes(data[at + 3 : at + 5])
        encrypted += 0 if data.startswith(_TLS_HANDSHAKE, at) else size
        at += size
    return encrypted <= _TLS_FINISHED


class Conversations:
    """The connections that one host made."""

    def __init__(self, address: bytes, is_deciphered: IsDeciphered = lambda hello: False) -> None:
        self._address, self._is_deciphered = address, is_deciphered
        self._connections: dict[Ends, Connection] = {}
        self._waiting: dict[Ends, Connection] = {}
        self.finished: list[SeenCall] = []

    def see(self, segment: Segment) -> None:
        ends = source, target, from_port, to_port = segment.ends
        is_sent = source == self._address
        if not is_sent:
            ends = target, source, to_port, from_port
        connection = self._connections.get(ends)
        is_opening = is_sent and segment.flags & (SYN | ACK) == SYN
        if is_opening and (connection is None or connection.opening != segment.sequence):
            connection = self._open(segment)
        if connection is None:
            return
        if is_sent:
            connection.from_caller(segment)
            self._waiting[ends] = connection
        else:
            connection.from_service(segment)
        if connection.call is None and segment.flags & (FIN | RST):
            del self._connections[ends]

    def _open(self, syn: Segment) -> Connection:
        full = len(self._connections) >= _MOST_CONNECTIONS
        for ends in (syn.ends, *([next(iter(self._connections))] if full else [])):
            if (earlier := self._connections.pop(ends, None)) is not None:
                earlier.finish()
        connection = self._connections[syn.ends] = Connection(syn, self.finished, self._is_deciphered)
        return connection

    def waiting(self) -> Iterator[tuple[Connection, SeenCall]]:
        """The calls that have had no reply."""
        for ends, connection in list(self._waiting.items()):
            if connection.call is None or connection.call.ending != "unknown" or connection.given_up:
                del self._waiting[ends]
            else:
                yield connection, connection.call

    def finish(self, t: float | None = None) -> None:
        for connection in self._connections.values():
            if (call := connection.call) and call.reply_end and call.reply_end.is_unfinished:
                call.unfinished = t
            connection.finish()
