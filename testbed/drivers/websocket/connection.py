"""One WebSocket, on which one greenlet may send while another reads."""

from contextlib import suppress

import gevent
from gevent import select, socket
from websocket import ABNF, WebSocket, WebSocketBadStatusException, WebSocketException

from testbed.drivers.driver import LARGEST_BODY, Reply
from testbed.workload.failures import Failure
from testbed.workload.messages import Exchange, Message
from testbed.workload.placeholders import to_json

_NORMAL = (1000, 1005)  # The second stands for a close with no code.
_TRY_AGAIN_LATER = 1013


class Refused(Exception):
    """The server has answered, but not with what was asked for."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class Connection(WebSocket):
    def __init__(self, tcp: socket.socket) -> None:
        super().__init__(skip_utf8_validation=True)  # Which is done a byte at a time, in Python.
        self.tcp = tcp

    def open(self, exchange: Exchange) -> None:
        server, headers = exchange.server, dict(exchange.headers)
        host = next((headers.pop(name) for name in list(headers) if name.lower() == "host"), None)
        url = f"{'wss' if server.tls else 'ws'}://{server.host}:{server.port}{exchange.target}"
        try:
            self.connect(  # type: ignore[no-untyped-call]
                url, socket=self.tcp, header=headers, host=host, suppress_origin=True, redirect_limit=0
            )
        except WebSocketBadStatusException as error:
            if error.status_code < 300:
                raise Failure("the server answered as HTTP, and opened no WebSocket") from error
            body = (error.resp_body or b"")[:LARGEST_BODY].decode(errors="replace")
            raise Refused(Reply(error.status_code, error.resp_headers or {}, body, False)) from error
        except (WebSocketException, ValueError, IndexError) as error:
            if self.handshake_response is None:
                raise Failure("the WebSocket handshake failed") from error
        if (status := self.getstatus() or 0) != 101:  # A redirect.
            raise Refused(Reply(status, self.getheaders() or {}, "", False))

    def say(self, message: Message) -> None:
        if isinstance(message, bytes):
            self.send_bytes(message)
        else:
            self.send_text(message if isinstance(message, str) else to_json(message))

    def hear(self) -> str | bytes | None:
        """The next message, or None once the server has closed in good order."""
        gevent.sleep(0)  # A server that never pauses must not hold up the schedule or a deadline.
        opcode, data = self.recv_data()
        if opcode != ABNF.OPCODE_CLOSE:
            return bytes(data) if opcode == ABNF.OPCODE_BINARY else bytes(data).decode(errors="replace")
        self.connected = False
        code = int.from_bytes(data[:2]) if data else _NORMAL[1]
        if code == _TRY_AGAIN_LATER:
            raise Refused(Reply(503, {}, data[2:].decode(errors="replace"), False))
        if code not in _NORMAL:
            raise Failure(f"the server closed the WebSocket with code {code}")
        return None

    def catch_up(self) -> bool:
        """Answers the pings, and drops the messages, that came while it was idle. False if it has closed."""
        waiting = select.poll()
        waiting.register(self.tcp, select.POLLIN)
        try:
            while waiting.poll(0) or getattr(self.tcp, "pending", int)():
                gevent.sleep(0)
                if self.recv_data(control_frame=True)[0] == ABNF.OPCODE_CLOSE:
                    return False
        except (OSError, WebSocketException):
            return False
        return True

    # The reader would send these two itself, and so stop reading while a slow link holds up the sender.

    def pong(self, payload: str | bytes = "") -> None:
        gevent.spawn(self._pong, payload)

    def _pong(self, payload: str | bytes) -> None:
        with suppress(OSError, WebSocketException):
            super().pong(payload)

    def send_close(self, status: int = 1000, reason: str | bytes = b"") -> None:
        pass

    def hang_up(self, politely: bool) -> None:
        """It never waits."""
        with suppress(OSError):
            if politely:
                self.tcp.settimeout(0)
                self.tcp.send(ABNF.create_frame(_NORMAL[0].to_bytes(2), ABNF.OPCODE_CLOSE).format())
        self.tcp.close()
