"""Sends one request, once. The caller bounds the time that it may take."""

from collections import defaultdict
from contextlib import suppress

import gevent
from gevent import socket, ssl

from testbed.load.client.failures import Failure, failure_of
from testbed.load.client.names import Names
from testbed.load.client.reply import Reply, ReplyParser
from testbed.load.templates import Origin, Request

_READ_SIZE = 2**16


class Client:
    def __init__(self, names: Names, reuse: bool, tls: ssl.SSLContext | None) -> None:
        self._names = names
        self._reuse = reuse
        self._tls = tls
        self._idle: defaultdict[Origin, list[socket.socket]] = defaultdict(list)

    def send(self, request: Request) -> Reply:
        """Raises Failure unless a whole reply arrives."""
        parser = ReplyParser(request.method)
        connection = None
        try:
            connection = self._take_idle(request.origin) or self._connect(request.origin)
            # A server may refuse a large body and close before reading it; its reply still counts.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.sendall(request.message)
            parser.feed(connection.recv(_READ_SIZE))
            while not parser.complete:
                gevent.sleep(0)  # A reply that never pauses must not hold up the schedule or its deadline.
                parser.feed(connection.recv(_READ_SIZE))
            reply = parser.reply()
            if self._reuse and parser.reusable:
                self._idle[request.origin].append(connection)
                connection = None
            return reply
        except OSError as error:
            raise (Failure("cut short") if parser.begun else failure_of(error)) from error
        finally:
            if connection is not None:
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
        connection = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect((address, origin.port))
            if origin.tls:
                assert self._tls is not None
                connection = self._tls.wrap_socket(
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
