"""What the first bytes of a program say of the processor that it is for."""

import struct

HEADER_SIZE = 64
MACHINES = {"amd64": 62, "arm64": 183, "armv7": 40}
_ARCHES = {number: name for name, number in MACHINES.items()} | {3: "386", 243: "riscv64"}
# `e_flags`, which no loader of arm64 programs reads.
MARK_AT, MARK = 48, b"qemu"


def arch_of(header: bytes) -> str | None:
    """None if it is not an ELF file."""
    if not header.startswith(b"\x7fELF") or len(header) < 20:
        return None
    (machine,) = struct.unpack_from(">H" if header[5] == 2 else "<H", header, 18)
    return _ARCHES.get(machine, f"ELF machine {machine}")


def marked(program: bytes) -> bytes:
    """An arm64 program that an arm64 host can tell from its own, and so can give to qemu."""
    return program[:MARK_AT] + MARK + program[MARK_AT + len(MARK) :]
