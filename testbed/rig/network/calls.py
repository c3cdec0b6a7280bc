"""Watches each service's calls to others, from packets, so that nothing stands in their way.

A call is an attempt to connect, or a further HTTP/1 request on an open connection. Retransmissions are not.
"""

import ctypes
import selectors
import socket
import struct
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from typing import NamedTuple

from testbed.rig.control import Control
from testbed.rig.network.fabric import Host

_SYN, _RST, _ACK = 0x02, 0x04, 0x10
_ALL_PROTOCOLS, _ATTACH_FILTER, _TIMESTAMPS, _FORCE_BUFFER = 3, 26, 35, 33
_OPENINGS = (b"GET ", b"POST", b"PUT ", b"PATC", b"DELE", b"HEAD", b"OPTI", b"QUER", b"HTTP")
_MOST_CONNECTIONS = 20_000
_REPORTING = 0.5


def _filter() -> bytes:
    """Classic BPF: TCP that opens or resets a connection, or whose data begins an HTTP message."""
    accept, drop = "accept", "drop"
    program: list[tuple[int, int | str, int | str, int]] = [
        (0x30, 0, 0, 0),  # The first byte: IPv4 with no options.
        (0x15, 0, drop, 0x45),
        (0x30, 0, 0, 9),  # The protocol.
        (0x15, 0, drop, socket.IPPROTO_TCP),
        (0x30, 0, 0, 33),  # The flags.
        (0x45, accept, 0, _RST),
        (0x54, 0, 0, _SYN | _ACK),
        (0x15, accept, 0, _SYN),
        (0x30, 0, 0, 32),  # The TCP header's length, and then the first four bytes after it.
        (0x54, 0, 0, 0xF0),
        (0x74, 0, 0, 2),
        (0x07, 0, 0, 0),
        (0x40, 0, 0, 20),
        *((0x15, accept, 0, int.from_bytes(opening)) for opening in _OPENINGS),
        (0x06, 0, 0, 0),
        (0x06, 0, 0, 96),
    ]
    places = {drop: len(program) - 2, accept: len(program) - 1}
    return b"".join(
        struct.pack("HBBI", code, *(places[j] - at - 1 if isinstance(j, str) else j for j in jumps), value)
        for at, (code, *jumps, value) in enumerate(program)
    )


class Segment(NamedTuple):
    source: tuple[str, int]
    target: tuple[str, int]
    sequence: int
    flags: int
    data: bytes

    @classmethod
    def of(cls, packet: bytes) -> "Segment":
        source, target, from_port, to_port, sequence, size, flags = struct.unpack_from(
            "!4s4sHHI4xBB", packet, 12
        )
        ends = (socket.inet_ntoa(source), from_port), (socket.inet_ntoa(target), to_port)
        return cls(*ends, sequence, flags, packet[20 + (size >> 4) * 4 :])


class Caller:
    """One service's calls and the failures that came back, by the address that it called."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._latest: dict[
            tuple[int, tuple[str, int]], dict[str, int]
        ] = {}  # Sequence numbers, by connection.
        self.calls: dict[str, list[float]] = defaultdict(list)
        self.failures: dict[str, list[tuple[float, int]]] = defaultdict(list)

    def see(self, segment: Segment, t: float) -> None:
        if segment.source[0] == self._address:
            self._sent(segment, t)
        elif (seen := self._latest.get((segment.target[1], segment.source))) is not None:
            status = (
                0 if segment.flags & _RST else int(code) if (code := segment.data[9:12]).isdigit() else 200
            )
            if (status in (0, 429) or status >= 500) and seen.get("failure") != segment.sequence:
                seen["failure"] = segment.sequence
                self.failures[segment.source[0]].append((t, status))

    def _sent(self, segment: Segment, t: float) -> None:
        key, sequence = (segment.source[1], segment.target), segment.sequence
        seen = self._latest.pop(key, None)
        if segment.flags & _SYN:
            if seen is None or seen["opening"] != sequence:
                seen = {"opening": sequence, "request": (sequence + 1) % 2**32}
                self.calls[segment.target[0]].append(t)
        elif (
            seen is not None and not segment.flags & _RST and 0 < (sequence - seen["request"]) % 2**32 < 2**31
        ):
            seen["request"] = sequence
            self.calls[segment.target[0]].append(t)
        if seen is not None:
            self._latest[key] = seen
        if len(self._latest) > _MOST_CONNECTIONS:
            del self._latest[next(iter(self._latest))]


class CallWatch(ExitStack):
    def __init__(self, control: Control, hosts: dict[str, Host]) -> None:
        super().__init__()
        self._control = control
        self._names = {host.address: name for name, host in hosts.items()}
        self._callers = {name: Caller(host.address) for name, host in hosts.items()}
        self._selector = self.enter_context(selectors.DefaultSelector())
        for name, host in hosts.items():
            tap = self.enter_context(_open_tap(host))
            self._selector.register(tap, selectors.EVENT_READ, (tap, self._callers[name]))
        self.callback(control.spawn(self._watch).join, 2)

    def _watch(self) -> None:
        reported = 0.0
        while not self._control.stopped:
            time.sleep(0.02)  # The kernel stamps each packet, so reading them in batches loses nothing.
            self._take_in()
            if self._control.now() - reported > _REPORTING:
                reported = self._control.now()
                self._report()
        self._take_in()
        self._report()

    def _take_in(self) -> None:
        offset = self._control.now() - time.time()
        for key, _ in self._selector.select(0):
            tap, caller = key.data
            with suppress(OSError):  # Until it is empty.
                for _ in range(10_000):
                    packet, notes, _, _ = tap.recvmsg(96, 64)
                    seconds, nanoseconds = struct.unpack("ll", notes[0][2])
                    caller.see(Segment.of(packet), round(seconds + nanoseconds / 1e9 + offset, 5))

    def _report(self) -> None:
        for name, caller in self._callers.items():
            for address in sorted((caller.calls.keys() | caller.failures.keys()) & self._names.keys()):
                self._control.emit(
                    {
                        "type": "calls",
                        "t": self._control.now(),
                        "caller": name,
                        "service": self._names[address],
                        "times": caller.calls[address],
                        "failures": caller.failures[address],
                    }
                )
            caller.calls.clear()
            caller.failures.clear()


def _open_tap(host: Host) -> socket.socket:
    with host.namespace.entered():
        tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
    code = ctypes.create_string_buffer(program := _filter())
    tap.setsockopt(
        socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    )
    tap.setsockopt(socket.SOL_SOCKET, _TIMESTAMPS, 1)
    tap.setsockopt(socket.SOL_SOCKET, _FORCE_BUFFER, 8 * 2**20)
    tap.bind(("eth0", _ALL_PROTOCOLS))
    tap.setblocking(False)
    return tap
