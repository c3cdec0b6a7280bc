"""JSON over HTTP, served and called, with a time limit on every lookup and call."""

import http.client
import json
import os
import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PORT = 8000
Message = dict[str, Any]
Reply = tuple[int, Message]

_addresses: dict[str, str] = {}


class CallError(Exception):
    """A call gave no usable reply."""


class UnreachableError(CallError):
    """No reply began."""


class CutError(CallError):
    """A reply began, and did not end."""


class StatusError(CallError):
    def __init__(self, status: int) -> None:
        super().__init__(f"status {status}")
        self.status = status


def planted(flaw: str) -> bool:
    return os.environ.get("FLAW") == flaw


def log(line: str) -> None:
    print(line, flush=True)


def background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _address(host: str, timeout: float) -> str:
    """A lookup takes no timeout, so it gets a thread. A service keeps its address for the whole run."""

    def look_up() -> None:
        with suppress(OSError):
            _addresses[host] = socket.gethostbyname(host)

    if host not in _addresses:
        background(look_up).join(timeout)
    if host not in _addresses:
        raise UnreachableError(f"no address for {host}")
    return _addresses[host]


def exchange(host: str, path: str, message: Message, timeout: float) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection(_address(host, timeout), PORT, timeout=timeout)) as connection:
        try:
            headers = {"Host": f"{host}:{PORT}", "Content-Type": "application/json"}
            connection.request("POST", path, json.dumps(message).encode(), headers)
            response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise UnreachableError(repr(error)) from error
        try:
            return response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            raise CutError(repr(error)) from error


def call(host: str, path: str, message: Message, timeout: float = 0.5) -> Message:
    """The reply must echo the message, which no portal's or proxy's page does."""
    status, body = exchange(host, path, message, timeout)
    if status != 200:
        raise StatusError(status)
    try:
        reply = json.loads(body)
    except ValueError as error:
        raise CallError("the reply is not JSON") from error
    if not isinstance(reply, dict) or reply.get("request") != message:
        raise CallError("the reply is to something else")
    return reply


def serve(routes: dict[str, Callable[[Message], Reply]], echo: bool = True) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5
        wbufsize = -1  # So that head and body leave in one packet.

        def do_POST(self) -> None:
            try:
                message = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                status, reply = routes[self.path](message)
            except (KeyError, ValueError):
                message, status, reply = {}, 400, {"error": "bad request"}
            except (OSError, CallError):
                message, status, reply = {}, 503, {"error": "try again later"}
            body = json.dumps({**reply, "request": message} if echo else reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self) -> None:
            self.do_POST()

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def server_bind(self) -> None:
            """Leaves out the base class's lookup of its own name, which would hang in an outage."""
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.socket.bind(self.server_address)

        def handle_error(self, *_: object) -> None:
            """A caller that has left is no news."""

    Server(("0.0.0.0", PORT), Handler).serve_forever()
