"""Decides when a service may run, so that its work ends when the board's would. It reads no clock itself.

The service runs in bursts, at the host's speed. Each is then charged at the board's, and the next one waits
until the board would have caught up. What was really used is charged, so no error adds up.
"""

from typing import NamedTuple

from testbed.rig.hardware.pacing.quota import LEAST, OPEN, Allowance

_OVERRUN = 0.5e-3  # The kernel finds a quota spent this late, on average.
_SHORTEST_OPENING = 0.4e-3
_GROWTH = 0.1  # A burst may be this share of the job so far: longer ones find more in the caches.
_SPINNING = 0.02  # A pool that has used this much CPU time only to spin has finished its job.
_LEAST_WORK = 0.1  # A pool whose CPU time has less work in it than this is spinning.
_MEMORY = 3e-3  # Of CPU time, for the guess at what the next burst will cost.


class Burst(NamedTuple):
    """What a service did since it was last looked at."""

    used: float  # Seconds of the host's CPU time,
    spun: float  # the part in which threads only waited for each other,
    due: float  # and the seconds that the rest takes on the board.
    lanes: int  # The host's CPUs that it could use now. With none, it has nothing to do.
    cores: float = 1  # The board's that shared the work.


class Step(NamedTuple):
    allow: Allowance | None
    wait: float  # Until the next look.
    busy: float = 0  # Seconds for which it had work, not counted before.


class BoardClock:
    _credit = 0.05  # A service that the host held up may make up this much.

    def __init__(self, stretch: float, now: float) -> None:
        self.stretch = stretch  # The board's seconds for each of the host's CPU time, lately.
        self.is_idle = True
        self._paid_until = self._looked = self._worked_at = now
        self._job = self._spun = self._cores = 0.0
        self._is_open = self._is_owed = self._was_held_in_parallel = False

    def expect(self, stretch: float) -> None:
        self.stretch, self._cores = stretch, 1

    def allowance_at_rest(self, tick: float) -> Allowance:
        """What a new job may use before it is noticed. It begins on one thread."""
        stretch = self.stretch * max(1, self._cores)
        return Allowance(OPEN if stretch <= 1 else max(LEAST, tick / stretch))

    def step(self, now: float, burst: Burst, tick: float, longest_hold: float) -> Step:
        """`tick` is how often it can be looked at. No pause is longer than `longest_hold`, if it can be."""
        busy = self._charge(now, burst)
        self._is_owed |= burst.used > 0
        worked = burst.used - burst.spun
        self._spun = max(0, min(self._spun + burst.spun, 1.05 * _SPINNING) - worked / _LEAST_WORK)
        self.is_idle = not burst.lanes or self._spun > _SPINNING
        if burst.lanes and self.is_idle:  # It earns no credit by spinning, and need not do so at full speed.
            rest = tick / 2 if self._is_open and self.stretch > 1 else 0
            self._paid_until = max(self._paid_until, now + rest)
        lanes = max(1, burst.lanes)
        size = max(LEAST, min(_GROWTH * self._job, longest_hold / self.stretch), tick / self.stretch)
        # Threads on several CPUs cannot share a small quota, as the first to ask takes it all. So they are
        # let run for a time, and stopping them lets one more of the least quotas through.
        least_open = lanes * (_SHORTEST_OPENING + _OVERRUN) + LEAST
        expected = size + _OVERRUN if lanes == 1 else max(size, least_open)
        # A job may end anywhere in a burst. With this lead it ends late as often as early.
        lead = expected * max(0, self.stretch - 1 / lanes) / 2 * (not self.is_idle)
        early = self._paid_until + lead - now
        if early > 0.1 * tick:
            allow, self._is_open = Allowance(LEAST) if self._is_open else None, False
            self._is_owed, self._was_held_in_parallel = True, lanes > 1
            return Step(allow, early if burst.lanes else min(early, tick), busy)
        if not burst.lanes:
            allow = self.allowance_at_rest(tick) if self._is_owed else None
            self._is_open, self._is_owed = self.allowance_at_rest(tick).seconds == OPEN, False
            return Step(allow, tick, busy)
        size += max(0, -early) / self.stretch
        self._was_held_in_parallel &= -early < tick
        self._is_open, self._is_owed = lanes > 1, True
        if self._is_open:
            opening = _SHORTEST_OPENING + max(0, size - least_open) / lanes
            return Step(Allowance(OPEN), min(opening, 2 * tick), busy)
        return Step(Allowance(size), min(size + (2 * _OVERRUN if self.stretch > 1.5 else 0), 2 * tick), busy)

    def _charge(self, now: float, burst: Burst) -> float:
        elapsed, self._looked = now - self._looked, now
        if not burst.due:
            return 0
        ran_for = min(elapsed, burst.used / max(1, burst.lanes))
        if self.is_idle:
            # It began at some moment since the last look; or, if it has ended too, just in time to.
            self._worked_at = now - ((elapsed + ran_for) / 2 if burst.lanes else ran_for)
            self._paid_until, self._job = max(self._paid_until, self._worked_at), 0
            ended = now
        else:
            ended = now if burst.lanes else now - elapsed + ran_for
        if self._was_held_in_parallel and not burst.lanes:  # What is left may only be going to sleep.
            ended = min(ended, self._paid_until + burst.due)
        self._paid_until = max(self._paid_until + burst.due, now - self._credit)
        self._job, self._cores = self._job + burst.used, burst.cores
        counted = min(burst.used, (burst.used - burst.spun) * 3)  # The next burst may be all work.
        self.stretch += (burst.due / counted - self.stretch) * counted / (counted + _MEMORY)
        busy, self._worked_at = max(0, ended - self._worked_at), ended
        return busy


class CoarseClock(BoardClock):
    """For a host so slow that timing each burst would take much of it. The kernel does that, at a rate."""

    _credit = 0.25

    def allowance_at_rest(self, tick: float) -> Allowance:
        return _at_a_rate(1, self.stretch * max(1, self._cores))

    def step(self, now: float, burst: Burst, tick: float, longest_hold: float) -> Step:
        busy, self.is_idle = self._charge(now, burst), not burst.lanes
        if self.is_idle:
            return Step(self.allowance_at_rest(tick), tick, busy)
        # It is to be level with the board by the next look but one.
        correction = min(max(0.5, 1 + (now - self._paid_until) / (2 * tick)), 2)
        return Step(_at_a_rate(burst.lanes, self.stretch / round(correction, 1)), tick, busy)


def _at_a_rate(lanes: int, stretch: float) -> Allowance:
    period = round(lanes * LEAST * stretch, 4)
    return Allowance(lanes * LEAST, period) if period > LEAST else Allowance(OPEN)
