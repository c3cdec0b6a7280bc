"""Has the kernel choose the packets that a socket sees."""

import ctypes
import socket
import struct

_ATTACH_FILTER, _INSTRUCTION_SIZE = 26, 8


def attach_filter(tap: socket.socket, program: bytes) -> None:
    """`program` is classic BPF."""
    code = ctypes.create_string_buffer(program)
    where = struct.pack("HP", len(program) // _INSTRUCTION_SIZE, ctypes.addressof(code))
    tap.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, where)
