"""The JSON-over-HTTP server under both services: GET /health and one POST route."""

import json
import logging
import os
import signal
import socketserver
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

MAX_BODY = 1 << 20

Route = Callable[[object], Mapping[str, object]]
log = logging.getLogger(__name__)


class RequestError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Server(socketserver.ThreadingTCPServer):
    """Not an HTTPServer, which looks up its own name at start and so stalls when DNS is down."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024  # Clients arrive in a burst when a link returns.

    def __init__(self, address: tuple[str, int], routes: Mapping[str, Route]) -> None:
        super().__init__(address, _Handler)
        self.routes = routes


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # Or the body waits a round trip behind the headers.

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client that gave up is routine here.
            super().handle()

    def do_GET(self) -> None:
        if self.path == "/health":
            self._reply(HTTPStatus.OK, {"status": "ok"})
        else:
            self._reply(HTTPStatus.NOT_FOUND, {"error": f"no GET {self.path}"})

    def do_POST(self) -> None:
        try:
            request = self._read_json()
            if self.path not in self.server.routes:
                raise RequestError(HTTPStatus.NOT_FOUND, f"no POST {self.path}")
            self._reply(HTTPStatus.OK, self.server.routes[self.path](request))
        except RequestError as error:
            self._reply(error.status, {"error": str(error)})

    def log_message(self, format: str, *args: object) -> None:
        log.info(format, *args)

    def _read_json(self) -> object:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise RequestError(HTTPStatus.LENGTH_REQUIRED, "send a Content-Length")
        if int(length) > MAX_BODY:
            raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the limit is {MAX_BODY} bytes")
        try:
            return json.loads(self.rfile.read(int(length)))
        except ValueError as error:
            raise RequestError(HTTPStatus.BAD_REQUEST, f"the body is not JSON: {error}") from None

    def _reply(self, status: HTTPStatus, content: Mapping[str, object]) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status != HTTPStatus.OK:
            self.send_header("Connection", "close")  # The request's body may be unread.
        self.end_headers()
        self.wfile.write(body)


def serve(load_routes: Callable[[], Mapping[str, Route]]) -> None:
    """Listen only once loaded, so that an open port means ready."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # As PID 1, the default is to ignore it.
    try:
        address = os.environ.get("BIND", "0.0.0.0"), int(os.environ.get("PORT", "8000"))
        server = Server(address, load_routes())
    except (OSError, ValueError, OverflowError) as error:
        sys.exit(f"cannot start: {error}")
    with server, suppress(KeyboardInterrupt):
        log.info("listening on %s:%d", *server.server_address)
        server.serve_forever()
