"""Turns samples of a service's threads into the kinds of code that it is running."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from testbed.rig.hardware.pacing.programs import File, Place, Programs, Role
from testbed.rig.hardware.pacing.sampler import Sample
from testbed.spec.work import Code, Work

Mix = dict[tuple[Code, str | None], float]  # The share of CPU time, by kind of code and by runtime.
ALL_GENERAL: Mix = {(Code.GENERAL, None): 1}

# A file is a model's runtime while this share of its latest samples is arithmetic on vectors.
_ARITHMETIC_SHARE, _LATEST = 0.15, 32
# A loop that spins has other instructions too. So what follows this soon, or lies this near, counts too.
_SPIN_TRAIL, _SPIN_BYTES = 2, 2048
_UNREAD = File(Role.SYSTEM), Code.GENERAL  # Until it has been, it is taken for more of the same.
_MOST_THREADS = 64


@dataclass
class _Thread:
    is_inferring: bool = False
    runtime: str | None = None
    spin_trail: int = 0
    spun_at: int = 0


class Profile:
    def __init__(self, programs: Programs, work: Work | None) -> None:
        self._programs, self._work = programs, work
        self._threads: OrderedDict[int, _Thread] = OrderedDict()  # Those sampled last come last.

    def inferring(self, most: int) -> list[int]:
        """The threads that were last seen in a model's runtime."""
        return [number for number, thread in self._threads.items() if thread.is_inferring][-most:]

    def unsampled(self) -> Mix:
        """The best guess where no instruction can be seen."""
        loaded = self._programs.loaded
        is_inference = self._work != "general" and (self._work or loaded)
        return {(Code.UNSEEN, loaded): 1} if is_inference else ALL_GENERAL

    def mix(self, samples: Iterable[Sample], in_a_pool: bool) -> Mix:
        """Empty if they say nothing yet."""
        counts: Counter[tuple[Code, str | None]] = Counter()
        for sample in samples:
            place = self._programs.place(sample.process, sample.address)
            if place or sample.thread in self._threads:
                thread = self._threads.setdefault(sample.thread, _Thread())
                self._threads.move_to_end(sample.thread)
                code = self._code(thread, place or _UNREAD, sample.address, in_a_pool)
                counts[code, None if code is Code.GENERAL else thread.runtime] += 1
        while len(self._threads) > _MOST_THREADS:
            self._threads.popitem(last=False)
        total = counts.total()
        return {kind: count / total for kind, count in counts.items()}

    def _code(self, thread: _Thread, place: Place, address: int, in_a_pool: bool) -> Code:
        file, code = place
        is_arithmetic = code not in (Code.GENERAL, Code.WAITING)
        if file.role is Role.OWN:
            file.arithmetic += (is_arithmetic - file.arithmetic) / _LATEST
            thread.is_inferring = bool(self._work or file.runtime) or file.arithmetic > _ARITHMETIC_SHARE
            if thread.is_inferring:
                self._programs.name_runtime(file)
                # A runtime may leave its products to a library that has no name of its own.
                thread.runtime = file.runtime or self._programs.loaded
        if not thread.is_inferring:
            return Code.GENERAL
        if is_arithmetic:
            thread.spin_trail = 0
            return code
        if file.role is Role.THREAD_POOL:
            return Code.WAITING
        if code is Code.WAITING and len(self.inferring(2)) > 1:
            thread.spun_at = address
        if abs(address - thread.spun_at) < _SPIN_BYTES:
            thread.spin_trail = _SPIN_TRAIL
            return Code.WAITING
        if thread.spin_trail:
            thread.spin_trail -= 1
            return Code.WAITING
        if file.role is Role.KERNEL:  # A pool goes there to sleep and to wake.
            return Code.WAITING if in_a_pool else Code.GENERAL
        return Code.COPYING if file.role is Role.C_LIBRARY else Code.LAYOUT
