"""Traffic over a Wire: numbered datagrams that the kernel times on arrival, and HTTP downloads."""

import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from tests.support.wires import SOCKET_DEADLINE

UDP_HEADERS = 28
_STAMP = struct.Struct("Id")
_SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 33, 35


class ReceivedPacket(NamedTuple):
    number: int
    sent: float
    arrived: float

    @property
    def delay(self):
        return self.arrived - self.sent


class Datagrams:
    def __init__(self, wire, direction="up"):
        self._wire, self._direction = wire, direction
        self.sender, self.receiver = (wire.socket(host, socket.SOCK_DGRAM) for host in wire.hosts(direction))
        self.receiver.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 2**28)
        self.receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.receiver.setblocking(False)
        self.sender.connect(self.receiver.getsockname())
        self._copies = 0  # That the link has made of earlier packets.

    def send(self, count, size=100, spacing=0.0):
        """`size` counts the IP and UDP headers."""
        start = time.monotonic()
        for number in range(count):
            if (wait := start + number * spacing - time.monotonic()) > 0:
                time.sleep(wait)
            self.sender.send(_STAMP.pack(number, time.time()).ljust(size - UDP_HEADERS, b"."))

    def arrived(self):
        arrivals = []
        with suppress(BlockingIOError):
            while True:
                data, [(_, _, stamp)], _, _ = self.receiver.recvmsg(2048, 64)
                seconds, nanoseconds = struct.unpack("qq", stamp)
                arrivals.append(ReceivedPacket(*_STAMP.unpack_from(data), seconds + nanoseconds / 1e9))
        return arrivals

    def settled(self):
        """What has arrived, once the link has delivered or counted every packet and has stopped changing."""
        seen = []

        def surplus(shaper):
            return shaper["delivered_packets"] + sum(shaper["dropped"].values()) - shaper["offered_packets"]

        def is_empty():
            seen.append(shaper := self._wire.sample()[self._direction])
            return surplus(shaper) >= self._copies and seen[-3:] == [shaper] * 3

        assert self._wire.control.wait_for(is_empty, SOCKET_DEADLINE, step=0.03), seen[-1]
        self._copies = surplus(seen[-1])
        return self.arrived()

    def cross(self, count, size=100, spacing=0.0):
        self.send(count, size, spacing)
        return self.settled()


def serve(wire, handle):
    """Calls `handle` on a thread for each connection to the far host. Returns the address."""
    listener = wire.socket(wire.far)
    listener.listen(64)
    wire.callback(listener.shutdown, socket.SHUT_RDWR)

    def converse(connection):
        connection.settimeout(SOCKET_DEADLINE)
        with connection, suppress(OSError):
            handle(connection)

    def accept():
        with suppress(OSError):
            while True:
                with suppress(TimeoutError):
                    threading.Thread(target=converse, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()


class Downloads:
    """HTTP on new connections, from the near host to the far one."""

    def __init__(self, wire):
        self._wire = wire
        self.address = serve(wire, self._answer)

    @staticmethod
    def _answer(connection):
        if request := connection.recv(1000):
            size = int(request.split()[1][1:])
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size))

    def get(self, size):
        """The seconds to connect, and to the last byte."""
        with self._wire.socket(self._wire.near) as client:
            start = time.monotonic()
            client.connect(self.address)
            connected = time.monotonic()
            client.sendall(b"GET /%d HTTP/1.1\r\nHost: far\r\nConnection: close\r\n\r\n" % size)
            missing = size - len(client.recv(2**16).partition(b"\r\n\r\n")[2])
            while missing:
                data = client.recv(2**16)
                assert data, "the reply was cut short"
                missing -= len(data)
            return connected - start, time.monotonic() - start

    def together(self, flows, size):
        """Bits a second of payload, until the last flow ends."""
        start = time.monotonic()
        with ThreadPoolExecutor(flows) as pool:
            list(pool.map(self.get, [size] * flows))
        return flows * size * 8 / (time.monotonic() - start)
