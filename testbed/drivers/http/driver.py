"""HTTP and HTTPS: connections, and one request on one of them."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import gevent
from gevent import socket

from testbed.drivers.connections import connect, is_open, read_certificates
from testbed.drivers.driver import Driver, Reply, StreamSoFar
from testbed.drivers.http import browsing
from testbed.drivers.http.parser import ReplyParser
from testbed.drivers.network import Network
from testbed.drivers.stopwatch import Stopwatch
from testbed.spec.requests import Step
from testbed.workload.failures import Failure, failure_of
from testbed.workload.placeholders import Values
from testbed.workload.streams.excerpts import Sought
from testbed.workload.templates import HttpRequest, HttpTemplate, Server

_READ_SIZE = 2**16
_AFTER_A_STREAM = 5
_POSTSCRIPT = 1


class HttpDriver(Driver[HttpRequest]):
    def __init__(self, network: Network, reuse: bool) -> None:
        super().__init__(network, reuse)
        self._idle: defaultdict[Server, list[socket.socket]] = defaultdict(list)

    def prepare(self, step: Step, sought: Sought) -> Callable[[Values], HttpRequest]:
        template = HttpTemplate(step, self._reuse, sought)
        read_certificates(self._network, template.server)
        return template.render

    def send(self, request: HttpRequest, on_stream: Callable[[StreamSoFar], None], watch: Stopwatch) -> Reply:
        parser = ReplyParser(request.method, request.reading, on_stream)
        connection, watch.host = None, request.server.host
        try:
            connection = self._take_idle(request.server) or connect(
                self._network, request.server, watch=watch
            )
            watch.begin_upload(connection, len(request.message))
            # A server may refuse a large body and close before reading it; its reply still counts.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.sendall(request.message)
            first = watch.heard(connection.recv(_READ_SIZE))
            watch.end_upload(connection)
            parser.feed(first)
            whole_at = _read_on(connection, parser, watch)
            reply = parser.reply()
            reply.whole_at, reply.cookies = whole_at, parser.cookies
            if self._reuse and parser.reusable:
                if parser.complete:
                    self._idle[request.server].append(connection)
                else:
                    gevent.spawn(self._keep_when_finished, connection, parser, request.server)
                connection = None
            return reply
        except OSError as error:
            raise (Failure("cut short") if parser.begun else failure_of(error)) from error
        finally:
            if connection is not None:
                watch.end_upload(connection)
                connection.close()

    def url_of(self, request: HttpRequest) -> str:
        return browsing.url_of(request)

    def with_cookies(self, request: HttpRequest, cookies: str) -> HttpRequest:
        return browsing.with_cookies(request, cookies)

    def redirected(self, request: HttpRequest, reply: Reply) -> HttpRequest:
        return browsing.redirected(request, reply)

    def _keep_when_finished(self, connection: socket.socket, parser: ReplyParser, server: Server) -> None:
        """An answer is whole at its stream's end, and the end of the HTTP body may come a little later."""
        with gevent.Timeout(_AFTER_A_STREAM, False), suppress(OSError, Failure):
            while not parser.complete:
                gevent.sleep(0)
                parser.feed(connection.recv(_READ_SIZE))
        if parser.complete and parser.reusable:
            self._idle[server].append(connection)
        else:
            connection.close()

    def _take_idle(self, server: Server) -> socket.socket | None:
        idle = self._idle[server]
        while idle:
            connection = idle.pop()
            if is_open(connection):
                return connection
            connection.close()
        return None


def _read_on(connection: socket.socket, parser: ReplyParser, watch: Stopwatch) -> float | None:
    """Reads to the reply's end. If a stream says that it is over but stays open, gives the time that it did.

    Its token count, its sources or an error may still follow, so it is heard out for a moment.
    """
    while not (parser.complete or (parser.stream and parser.stream.ended)):
        whole_at = parser.stream.whole_at if parser.stream else None
        try:
            gevent.sleep(0)  # A reply that never pauses must not hold up the schedule or its deadline.
            if whole_at is None:
                data = connection.recv(_READ_SIZE)
            elif (left := whole_at + _POSTSCRIPT - monotonic()) > 0:
                data = gevent.with_timeout(left, connection.recv, _READ_SIZE)
            else:
                return whole_at
        except (OSError, gevent.Timeout):  # That wait's end, or the request's deadline.
            if whole_at is None:
                raise
            return whole_at
        parser.feed(watch.heard(data))
    return None
