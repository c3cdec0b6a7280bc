"""Sends one request, once. The caller bounds the time that it may take."""

from collections import defaultdict
from contextlib import suppress

import gevent
from gevent import socket, ssl

from testbed.drivers.client.names import Names
from testbed.drivers.client.reply import Reply, ReplyParser
from testbed.workload.failures import Failure, failure_of
from testbed.workload.protocols.stream import Stream
from testbed.workload.templates import Origin, Request
from testbed.workload.trust import trusting

_READ_SIZE = 2**16
_AFTER_A_STREAM = 5


class Client:
    def __init__(self, names: Names, reuse: bool) -> None:
        self._names = names
        self._reuse = reuse
        self._idle: defaultdict[Origin, list[socket.socket]] = defaultdict(list)

    def send(self, request: Request, stream: Stream | None = None) -> Reply:
        """Raises Failure unless a whole reply arrives."""
        parser = ReplyParser(request.method, stream)
        connection = None
        try:
            connection = self._take_idle(request.origin) or self._connect(request.origin)
            # A server may refuse a large body and close before reading it; its reply still counts.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.sendall(request.message)
            parser.feed(connection.recv(_READ_SIZE))
            while not (parser.complete or (stream and stream.ended)):
                gevent.sleep(0)  # A reply that never pauses must not hold up the schedule or its deadline.
                parser.feed(connection.recv(_READ_SIZE))
            reply = parser.reply()
            if self._reuse and parser.reusable:
                if parser.complete:
                    self._idle[request.origin].append(connection)
                else:
                    gevent.spawn(self._keep_when_finished, connection, parser, request.origin)
                connection = None
            return reply
        except OSError as error:
            raise (Failure("cut short") if parser.begun else failure_of(error)) from error
        finally:
            if connection is not None:
                connection.close()

    def _keep_when_finished(self, connection: socket.socket, parser: ReplyParser, origin: Origin) -> None:
        """An answer is whole at its stream's end, and the end of the HTTP body may come a little later."""
        with gevent.Timeout(_AFTER_A_STREAM, False), suppress(OSError, Failure):
            while not parser.complete:
                gevent.sleep(0)
                parser.feed(connection.recv(_READ_SIZE))
        if parser.complete and parser.reusable:
            self._idle[origin].append(connection)
        else:
            connection.close()

    def _take_idle(self, origin: Origin) -> socket.socket | None:
        idle = self._idle[origin]
        while idle:
            connection = idle.pop()
            if _is_open(connection):
                return connection
            connection.close()
        return None

    def _connect(self, origin: Origin) -> socket.socket:
        address = self._names.address(origin.host)
        connection = self._names.network.socket(socket.SOCK_STREAM)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect((address, origin.port))
            if origin.tls:
                connection = trusting(origin.ca).wrap_socket(
                    connection, server_hostname=origin.host, do_handshake_on_connect=False
                )
                connection.do_handshake()
        except BaseException:
            connection.close()
            raise
        return connection


def _is_open(connection: socket.socket) -> bool:
    """An idle connection has nothing to read, unless the server has closed it or is about to."""
    connection.settimeout(0)
    try:
        connection.recv(1)
    except (BlockingIOError, ssl.SSLWantReadError):
        connection.settimeout(None)
        return True
    except OSError:
        pass
    return False
