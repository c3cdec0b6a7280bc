"""A TCP connection from a site, with TLS if the URL asks for it."""

from time import monotonic

from gevent import socket, ssl

from testbed.drivers.network import Network
from testbed.drivers.stopwatch import Stopwatch
from testbed.workload.certificates import tls_context
from testbed.workload.templates import Server


def _context(network: Network, server: Server, alpn: str | None) -> ssl.SSLContext:
    return tls_context(server.ca, network.authority, alpn)


def read_certificates(network: Network, server: Server, alpn: str | None = None) -> None:
    """Before the clock starts, or the first request would be late."""
    if server.tls:
        _context(network, server, alpn)


def connect(
    network: Network, server: Server, alpn: str | None = None, watch: Stopwatch | None = None
) -> socket.socket:
    watch = watch or Stopwatch()
    watch.is_looking_up = True
    address = network.address(server.host)
    watch.is_looking_up, watch.looked_up = False, monotonic()
    connection = network.socket(socket.SOCK_STREAM)
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect((address, server.port))
        if server.tls:
            connection = _context(network, server, alpn).wrap_socket(
                connection, server_hostname=server.host, do_handshake_on_connect=False
            )
            connection.do_handshake()
    except BaseException:
        connection.close()
        raise
    watch.connected = monotonic()
    return connection


def is_open(connection: socket.socket) -> bool:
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
