"""Samples which thread each CPU is running, and where, by the kernel's software clock.

It needs no hardware counter, so it works in a virtual machine. Sampling by thread or by cgroup would add to
the cost of each switch between threads, which doubles the time of a small model on four.
"""

import ctypes
import mmap
import os
import platform
import struct
from collections.abc import Iterator
from typing import NamedTuple

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _CPU_CLOCK, _CLOSE_ON_EXEC = 1, 0, 8
_ADDRESS_AND_THREAD, _EXCLUDE_IDLE = 0b11, 1 << 7
_HEAD, _TAIL = 128, 129  # In words, on the first page.
_SAMPLE = 9
_FIRST_WORD, _WORDS = mmap.PAGESIZE // 8, 4 * mmap.PAGESIZE // 8


class Sample(NamedTuple):
    process: int
    thread: int
    address: int
    cpu: int


class Sampler:
    def __init__(self, cpu: int, interval: float) -> None:
        """Raises OSError where the kernel refuses."""
        if (call := _PERF_EVENT_OPEN.get(platform.machine())) is None:
            raise OSError(f"code for {platform.machine()} cannot be read")
        fields = (_SOFTWARE, 64, _CPU_CLOCK, round(interval * 1e9), _ADDRESS_AND_THREAD, 0, _EXCLUDE_IDLE)
        descriptor = ctypes.CDLL(None, use_errno=True).syscall(
            call, struct.pack("IIQQQQQ16x", *fields), -1, cpu, -1, ctypes.c_ulong(_CLOSE_ON_EXEC)
        )
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        try:
            self._ring = memoryview(mmap.mmap(descriptor, 8 * (_FIRST_WORD + _WORDS))).cast("Q")
        finally:
            os.close(descriptor)  # Sampling lasts as long as the mapping.
        self._cpu = cpu

    def take(self) -> Iterator[Sample]:
        ring = self._ring
        at, head = ring[_TAIL] // 8, ring[_HEAD] // 8
        while at < head:
            header = ring[_FIRST_WORD + at % _WORDS]
            if header & 0xFFFFFFFF == _SAMPLE:
                address, ids = ring[_FIRST_WORD + (at + 1) % _WORDS], ring[_FIRST_WORD + (at + 2) % _WORDS]
                yield Sample(ids & 0xFFFFFFFF, ids >> 32, address, self._cpu)
            at += (header >> 48) // 8 or 1
        ring[_TAIL] = head * 8
