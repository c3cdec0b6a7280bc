"""Moments of fixed work, like the real work, that show how fast the host is just now.

A shared host's speed swings by half within seconds, with what its other tenants do to the same core. Each
counts CPU time, so that waiting for a core disturbs it little.
"""

import os
import random
import statistics
import time
import zlib
from collections import deque
from collections.abc import Callable

from testbed.wire.pacer import Probed

_LAYERS, _OUTPUTS, _INPUTS, _PLACES = 32, 256, 512, 49
PRODUCT_GFLOP = 2 * _OUTPUTS * _INPUTS * _PLACES / 1e9
_REMEMBERED = 15
_PROBING_SHARE, _PROBING_AT_REST = 0.015, 0.25


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


def made_up_text(words: int, vocabulary: int) -> bytes:
    source = random.Random(0)
    return b"".join(
        source.choices([source.randbytes(source.randint(2, 12)) for _ in range(vocabulary)], k=words)
    )


class Probes:
    def __init__(self, core_type: str | None = None) -> None:
        """OpenBLAS uses the kernels for `core_type`. Without one it uses the widest, as a runtime does."""
        # Before numpy loads: only this thread's time is counted.
        for library in (
            "OPENBLAS_NUM_THREADS",
            "OMP_NUM_THREADS",
            "MKL_NUM_THREADS",
            "VECLIB_MAXIMUM_THREADS",
        ):
            os.environ[library] = "1"
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.update({"OPENBLAS_CORETYPE": core_type} if core_type else {})
        import numpy as np

        self._text = made_up_text(1000, 300)
        self._layers = deque(np.ones((_LAYERS, _OUTPUTS, _INPUTS), np.float32))
        self._image = np.ones((_INPUTS, _PLACES), np.float32)

    def _general(self) -> None:
        """Half compiled code and half an interpreter's, which loses far more to a busy sibling core."""
        zlib.compress(self._text)
        total = 0
        for number in range(1000):
            total += number * number % 7

    def _inference(self) -> None:
        """One layer of a network. As in a real one, its weights are not in the core's own caches."""
        self._layers.rotate()
        self._layers[0] @ self._image

    def measure(self) -> Probed:
        """Each is run twice, since the first finds even its code cold."""
        general, inference = (
            [cpu_seconds(work) for _ in range(2)] for work in (self._general, self._inference)
        )
        return Probed(general=general[1], inference=inference[1])


def usual(probes: "deque[Probed] | list[Probed]") -> Probed:
    return Probed(
        general=statistics.median(each["general"] for each in probes),
        inference=statistics.median(each["inference"] for each in probes),
    )


class HostWatch:
    """Follows the host's speed while a trial plays."""

    def __init__(self, is_needed: bool) -> None:
        self._probes = Probes() if is_needed else None
        self._latest: deque[Probed] = deque(maxlen=_REMEMBERED)
        self._last = self._rest = 0.0
        self.probed = Probed(general=1, inference=1)
        for _ in range(5 * is_needed):
            self._probe()

    def follow(self, now: float, working_cpu: int | None) -> None:
        """Probes, if it is time to. Cores differ, so it goes to the one that a service has just used."""
        if self._probes and now - self._last > (self._rest if working_cpu is not None else _PROBING_AT_REST):
            allowed = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {working_cpu} if working_cpu in allowed else allowed)
            self._last, self._rest = now, cpu_seconds(self._probe) / _PROBING_SHARE
            os.sched_setaffinity(0, allowed)

    def _probe(self) -> None:
        assert self._probes is not None
        self._latest.append(self._probes.measure())
        self.probed = usual(self._latest)
