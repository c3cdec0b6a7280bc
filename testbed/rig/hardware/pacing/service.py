"""Paces one service: looks at what it did, prices that for the board, and lets its next burst through."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from testbed.history.devices import ServiceWork
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.pacing.clock import BoardClock, Burst
from testbed.rig.hardware.pacing.demand import Demand, Wanted
from testbed.rig.hardware.pacing.profile import ALL_GENERAL, Mix, Profile
from testbed.rig.hardware.pacing.programs import Programs, Reader
from testbed.rig.hardware.pacing.quota import OPEN, Allowance, Quota
from testbed.rig.hardware.pacing.sampler import Sample
from testbed.rig.hardware.pacing.scan import Scan
from testbed.spec.work import Code, Work

# While a service is held back, so are its timers and its light threads. A model gains most from long bursts.
_LONGEST_HOLD, _LONGEST_HOLD_OF_A_MODEL = 0.008, 0.04
_LOOK_FOR_RUNTIME = 1.0
_UNEXPLAINED = 0.1  # Of CPU time with no sample, which means that they are not coming.


@dataclass
class Totals:
    """In seconds of one of the board's cores."""

    busy: float = 0  # For which there was work.
    due: float = 0  # Which that work should have taken,
    least: float = 0  # and which this host needs for it at the least.


# The board's seconds for one of the host's, by kind of code, by runtime, and by the cores that share it.
Price = Callable[[Code, str | None, float], float]


class PacedService:
    def __init__(self, group: Cgroup, work: Work | None, reader: Reader | None, clock: BoardClock) -> None:
        """With no `reader`, all of its code is general."""
        self.group, self.quota, self.scan = group, Quota(group), Scan(group)
        self.samples: list[Sample] = []
        self.wanted = Wanted(0, 0, 0)
        self.occupies: int | None = None
        self.busy = 0.0  # Seconds for which it has had work.
        self.next_look = self._looked = self._next_search = time.monotonic()
        self._programs = Programs(reader) if reader and work != "general" else None
        self._profile = Profile(self._programs, work) if self._programs else None
        self._demand, self._clock = Demand(), clock
        self._mix: Mix = ALL_GENERAL
        self._cpu = self.quota.cpu_seconds()
        self._used = self._unsampled = 0.0
        self._has_a_pool = False
        self._work = ServiceWork(cpu=0, general=0, inference=0, occupied=0, runtime=None)
        self._by_runtime: defaultdict[str | None, float] = defaultdict(float)

    @property
    def cores(self) -> int:
        """Those of the board's that it wants now."""
        return self.wanted.cores * bool(self.wanted.runnable) if self.occupies is None else self.occupies

    @property
    def work(self) -> ServiceWork:
        runtime = max(self._by_runtime, key=self._by_runtime.__getitem__, default=None)
        return self._work | {"runtime": runtime}

    def rest_at(self, stretch: float, tick: float) -> None:
        """Sets what its next job is expected to cost."""
        self._clock.expect(stretch)
        if self._clock.is_idle and self.occupies is None:
            self.quota.allow(self._clock.allowance_at_rest(tick))

    def look(self, now: float, most_threads: int, is_sampled: bool) -> None:
        """Finds what it has been running, and on how many threads."""
        cpu_before, self._cpu = self._cpu, self.quota.cpu_seconds()
        self._used = self._cpu - cpu_before
        if not (self._used or self.wanted.runnable):
            return
        samples, self.samples = self.samples, []
        if self.occupies is not None:
            return
        self._unsampled = 0 if samples else self._unsampled + self._used
        is_sampled &= self._unsampled < _UNEXPLAINED
        ran = {sample.thread for sample in samples} if is_sampled else self.scan.ran(self._used, now)
        inferring: list[int] = []
        if self._profile and self._programs:
            if now >= self._next_search:
                self._programs.look_for_runtime(self.group.processes)
                self._next_search = now + _LOOK_FOR_RUNTIME
            if is_sampled and not self._programs.is_unreadable:
                self._mix = self._profile.mix(samples, self.wanted.pool > 1) or self._mix
                inferring = self._profile.inferring(most_threads)
            else:
                self._mix = self._profile.unsampled()
        before, wanted = self.wanted, self._demand.look(self._used, now, ran, inferring)
        # Work that has just ended was done by the threads that were seen before.
        self.wanted = wanted if wanted.runnable else wanted._replace(cores=max(wanted.cores, before.cores))

    def pace(self, now: float, board: "Sharing", totals: Totals) -> None:
        elapsed, self._looked, used = now - self._looked, now, self._used
        self._work["cpu"] += used
        if self.occupies is not None:
            self.quota.allow(Allowance(OPEN))
            self._work["occupied"] += self.occupies * elapsed
            self.busy += bool(self.occupies) * elapsed
            self.next_look = now + board.tick
            return
        spun = used * sum(share for (code, _), share in self._mix.items() if code is Code.WAITING)
        self._has_a_pool |= spun > 0
        # A runtime starts a thread for each core that it is shown, and the board would show it more.
        fills_the_host = self._has_a_pool and self.wanted.pool == board.cpus > 1
        cores = board.cores_for(max(1, self.wanted.cores, board.cores * fills_the_host))
        due = 0.0
        for (code, runtime), share in self._mix.items() if used else ():
            seconds = used * share * board.price(code, runtime, cores)
            due += seconds * board.heat
            self._work["general" if code is Code.GENERAL else "inference"] += seconds * cores
            if code is not Code.GENERAL:
                self._by_runtime[runtime] += seconds
        lanes = min(board.cpus, max(self.wanted.runnable, self.wanted.pool)) if self.wanted.runnable else 0
        # A thread that is cut off before it has been sampled is unknown, and would seem to have finished.
        lanes = lanes or int(used >= self._clock.allowance_at_rest(board.tick).seconds)
        hold = _LONGEST_HOLD if self._mix == ALL_GENERAL else _LONGEST_HOLD_OF_A_MODEL
        step = self._clock.step(now, Burst(used, spun, due, lanes, cores), board.tick, hold)
        if step.allow is not None and board.is_slowed:
            self.quota.allow(step.allow)
        self.next_look = now + (step.wait if board.is_slowed else board.tick)
        self.busy += step.busy
        totals.busy += step.busy * cores
        totals.due += due * cores
        totals.least += used * board.crowding * bool(due)
        if not self.wanted.runnable:
            self.wanted = Wanted(lanes, 0, self.wanted.pool)


@dataclass
class Sharing:
    """How a site's cores are shared at this moment."""

    price: Price
    cores_for: Callable[[int], float]  # Those that a service with so many threads gets.
    cores: int
    cpus: int  # The host's.
    crowding: float = 1  # The board's busy cores for each of the host's, and at least 1.
    heat: float = 1
    tick: float = 0.01
    is_slowed: bool = False
