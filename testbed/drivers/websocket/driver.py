"""WebSocket: a clip and its transcript, or a message and its answer."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import gevent
from websocket import WebSocketConnectionClosedException, WebSocketException

from testbed.drivers.connections import connect, read_certificates
from testbed.drivers.cookies import cookie_header
from testbed.drivers.driver import Driver, Reply, StreamSoFar
from testbed.drivers.network import Network
from testbed.drivers.speaking import Speaker
from testbed.drivers.stopwatch import Stopwatch
from testbed.drivers.websocket.answer import Answer
from testbed.drivers.websocket.connection import Connection, Refused
from testbed.spec.requests import Step
from testbed.workload.failures import Failure, failure_of
from testbed.workload.messages import Exchange, MessageTemplate, Speech
from testbed.workload.placeholders import Values
from testbed.workload.speech.transcript import Transcript
from testbed.workload.streams.excerpts import Sought

_POSTSCRIPT = 1


class WebSocketDriver(Driver[Exchange]):
    def __init__(self, network: Network, reuse: bool) -> None:
        super().__init__(network, reuse)
        self._idle: defaultdict[object, list[Connection]] = defaultdict(list)
        # By greenlet. A server may know a conversation by its WebSocket, so a visit keeps its own.
        self._in_use: defaultdict[object, dict[object, Connection]] = defaultdict(dict)
        self._seen_to_stream: set[int] = set()  # Steps, by identity.

    def prepare(self, step: Step, sought: Sought) -> Callable[[Values], Exchange]:
        template = MessageTemplate(step, sought)
        read_certificates(self._network, template.server)
        return template.render

    def url_of(self, request: Exchange) -> str:
        return f"{'https' if request.server.tls else 'http'}://{request.server.host}{request.target}"

    def with_cookies(self, request: Exchange, cookies: str) -> Exchange:
        name = next((name for name in request.headers if name.lower() == "cookie"), "Cookie")
        header = cookie_header(request.headers.get(name, ""), cookies)
        return request._replace(headers=request.headers | {name: header})

    def send(self, request: Exchange, on_stream: Callable[[StreamSoFar], None], watch: Stopwatch) -> Reply:
        began, connection, is_whole, watch.host = monotonic(), None, False, request.server.host
        # A trace id differs each time, and makes it no other kind of connection.
        headers = [item for item in request.headers.items() if item[0] != "traceparent"]
        kind = None if request.speech else (request.server, request.target, *headers)
        try:
            if (connection := self._take_open(kind)) is None:
                connection = Connection(connect(self._network, request.server, watch=watch))
                connection.open(request)
            if request.message is not None:
                # A server that refuses it may close before reading it, and its reason still counts.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.say(request.message)
            if request.speech:
                reply = _transcribe(connection, request, request.speech, began, on_stream)
            else:
                reply = self._ask(connection, request, on_stream)
            is_whole = True
            if kind and connection.connected:
                self._in_use[gevent.getcurrent()][kind] = connection
                connection = None
            return reply
        except Refused as refusal:
            return refusal.reply
        except WebSocketConnectionClosedException as error:
            raise Failure("cut short") from error
        except WebSocketException as error:
            raise Failure("the server broke the WebSocket protocol") from error
        except OSError as error:
            raise failure_of(error) from error
        finally:
            if connection is not None:
                connection.hang_up(politely=is_whole)

    def _take_open(self, kind: object) -> Connection | None:
        own = self._in_use[gevent.getcurrent()]
        while kind in own or self._idle.get(kind):
            connection = own.pop(kind, None) or self._idle[kind].pop()
            if connection.catch_up():
                return connection
            connection.hang_up(politely=False)
        return None

    def end_visit(self) -> None:
        for kind, connection in self._in_use.pop(gevent.getcurrent(), {}).items():
            if self._reuse:
                self._idle[kind].append(connection)
            else:
                connection.hang_up(politely=True)

    def _ask(
        self, connection: Connection, request: Exchange, on_stream: Callable[[StreamSoFar], None]
    ) -> Reply:
        """An answer that seems whole is heard out for a moment, in case it was only the first piece."""
        step = id(request.step)
        answer = Answer(request, on_stream, is_known_to_stream=step in self._seen_to_stream)
        while not answer.is_over:
            whole_at = answer.whole_at
            try:
                with gevent.Timeout(whole_at and max(1e-6, whole_at + _POSTSCRIPT - monotonic())):
                    message = connection.hear()
            except (OSError, WebSocketConnectionClosedException, gevent.Timeout):  # Or the deadline.
                if whole_at is None:
                    raise
                break
            if message is None:
                break
            answer.add(message, monotonic())
            if answer.has_several_pieces:
                self._seen_to_stream.add(step)
        return answer.reply(connection.getheaders() or {})


def _transcribe(
    connection: Connection,
    request: Exchange,
    speech: Speech,
    began: float,
    on_stream: Callable[[StreamSoFar], None],
) -> Reply:
    transcript = Transcript(request.reading, began)
    on_stream(transcript)
    speaker = Speaker(speech._replace(end=b"" if speech.end is None else speech.end), transcript, began)
    speaking = gevent.spawn(_speak, connection, speaker)
    try:
        while not transcript.ended and (message := connection.hear()) is not None:
            if isinstance(message, str):
                transcript.add(message, monotonic())
    finally:
        speaking.kill(block=False)
    if not transcript.is_spoken:
        raise Failure("the server closed the WebSocket before the clip's end")
    text, headers = transcript.close(), connection.getheaders() or {}
    said = transcript.record()
    return Reply(
        200, headers, text, transcript.truncated, said.get("events"), said.get("raw"), speaker.whole_at
    )


def _speak(connection: Connection, speaker: Speaker) -> None:
    with suppress(OSError, WebSocketException):  # The reader meets the same end, and says what it was.
        for message in speaker.messages():
            connection.say(message)
