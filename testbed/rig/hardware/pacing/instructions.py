"""Tells what a stretch of machine code is for, by the instructions in it.

Patterns stand in for a disassembler. Each fixes enough bits that other code seldom matches by chance.
"""

import re

from testbed.spec.work import Code

BLOCK, MARGIN = 32, 48  # Addresses in one block share an answer, read from it and this much on each side.
_SPIN_MARGIN = 16


def _byte(mask: int, value: int) -> bytes:
    return b"[%s]" % b"".join(b"\\x%02x" % byte for byte in range(256) if byte & mask == value)


def _vector(bits: int, table: int, prefix: int, opcodes: bytes) -> bytes:
    """An x86 instruction in each encoding that has this width."""
    length = bits // 256
    forms = [b"\x62" + _byte(0x07, table) + _byte(0x07, 4 | prefix) + _byte(0x60, length << 5)]
    if bits < 512:
        forms.append(b"\xc4" + _byte(0x1F, table) + _byte(0x07, length << 2 | prefix))
        forms += [b"\xc5" + _byte(0x07, length << 2 | prefix)] * (table == 1)
    return b"(?:%s)[%s]" % (b"|".join(forms), opcodes)


def _x86_patterns() -> dict[Code, bytes]:
    patterns = {}
    for bits in (512, 256, 128):
        patterns[Code(f"dot{bits}")] = _vector(bits, 2, 1, b"\x50-\x53")  # vpdpbusd, vpdpwssd
    for bits in (512, 256, 128):
        # vpmaddubsw, vpmaddwd
        patterns[Code(f"int{bits}")] = _vector(bits, 2, 1, b"\x04") + b"|" + _vector(bits, 1, 1, b"\xf5")
    patterns[Code.INT_128] += b"|\x66[\x40-\x47]?\x0f(?:\xf5|\x38\x04)"
    for bits in (512, 256, 128):
        # vfmadd and vfnmadd in their three orders, and vmulps
        fused = _vector(bits, 2, 1, b"\x98\xa8\xb8\x9c\xac\xbc")
        patterns[Code(f"float{bits}")] = fused + b"|" + _vector(bits, 1, 0, b"\x59")
    # mulps. With one of these prefixes it would be on doubles, or on one number.
    patterns[Code.FLOAT_128] += b"|(?<![\x66\xf2\xf3\x40-\x4f])[\x40-\x47]?\x0f\x59.{1,12}\x0f\x58"
    return patterns


_X86 = {code: re.compile(pattern, re.DOTALL) for code, pattern in _x86_patterns().items()}
_X86_SPIN = re.compile(b"\xf3\x90|[\x66\xf2]\x41?\x0f\xae[\xf0-\xf7]")  # pause, tpause, umwait
_ARM = {  # Each instruction's mask and value.
    # sdot and udot, of vectors and by one element; smmla
    Code.DOT_128: [(0x9FE0FC00, 0x0E809400), (0x9FC0F400, 0x0F80E000), (0xDFE0F400, 0x4E80A400)],
    Code.INT_128: [(0x9F20BC00, 0x0E208000), (0x9F007400, 0x0F002000)],  # smlal, smull
    Code.FLOAT_128: [(0xBF60FC00, 0x0E20CC00), (0xBF60FC00, 0x0E400C00), (0xBF40B400, 0x0F001000)],  # fmla
}
_ARM_SPIN = (0xD503203F, 0xD503205F, 0xD5033FDF)  # yield, wfe, isb


def x86_code(window: bytes) -> Code:
    for code, pattern in _X86.items():
        if pattern.search(window):
            return code
    spins = _X86_SPIN.search(window, MARGIN - _SPIN_MARGIN, MARGIN + BLOCK + _SPIN_MARGIN)
    return Code.WAITING if spins else Code.GENERAL


def arm_code(window: bytes) -> Code:
    words = memoryview(window[: len(window) // 4 * 4]).cast("I")
    for code, forms in _ARM.items():
        if any(word & mask == value for word in words for mask, value in forms):
            return code
    return Code.WAITING if any(word in _ARM_SPIN for word in words) else Code.GENERAL
