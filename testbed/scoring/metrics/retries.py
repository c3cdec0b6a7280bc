"""How much more a system calls its dependencies in a fault: `retry_amplification`."""

import math
from typing import NamedTuple

from testbed.scoring.dependencies import FEWEST, CallCounts, Count, Dependency, dependencies
from testbed.scoring.measure import NO_FAULT, Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.recording import Recording
from testbed.scoring.windows import copy_hit

_CLOSE_ENOUGH = 0.16  # Of the value, between the least and the most that it may be.


class Amplification(NamedTuple):
    low: float
    high: float
    why_unsure: str

    @property
    def value(self) -> float | None:
        is_sure = self.high - self.low <= _CLOSE_ENOUGH * max(1, self.low)
        return round((self.low + self.high) / 2, 9) if is_sure else None


def retry_amplification(stretch: Stretch) -> Measure:
    recording, faults = stretch.recording, stretch.faults
    if not faults:
        return NO_FAULT
    counts, condition = CallCounts(recording, faults), recording.condition
    if counts.spans and counts.spans[-1][1] + condition.longest_deadline > recording.calls.watched_until:
        return Measure(reason=recording.calls.why_unwatched)
    found = [each for d in dependencies(recording) if (each := amplification(recording, counts, d))]
    if not any(counts.usual(d).calls for d in dependencies(recording)) or not found:
        return Measure(reason=_lack(recording, counts, copy_hit(condition, faults[0]) is not None))
    worst = max(found, key=lambda each: each.high)._replace(low=max(each.low for each in found))
    if worst.value is None:
        at_most = round(worst.high, 9) if worst.high < float("inf") else None
        return Measure(None, round(worst.low, 9) or None, worst.why_unsure, at_most=at_most)
    return Measure(worst.value)


def amplification(recording: Recording, counts: CallCounts, dependency: Dependency) -> Amplification | None:
    """None for a standby, which is there to be called more, and where there is nothing to compare."""
    usual, faulty = counts.usual(dependency), counts.faulty(dependency)
    caller, service = dependency.caller, dependency.service
    if service in recording.condition.standbys or faulty.requests < FEWEST:
        return None
    if usual.calls - usual.in_doubt < FEWEST and not (
        usual.requests >= FEWEST and usual.calls > usual.in_doubt
    ):
        why = f"too few requests made {caller} call {service} before the fault"
        # If even its usual calls may be a poller's, then retries may have been taken for that poller's too.
        most = math.inf if usual.in_doubt else _for_each_calling(faulty)
        return Amplification(0, most, why) if faulty.failed else None
    most = faulty.calls / max(1, faulty.attempts) / ((usual.calls - usual.in_doubt) / usual.attempts)
    least = (faulty.calls - faulty.in_doubt) / max(1, faulty.attempts) / (usual.calls / usual.attempts)
    others = (each for each in dependencies(recording) if each.caller == caller)
    if not faulty.failed and any(counts.faulty(each).failed for each in others):
        # It is well, and may be standing in for one that is not. That is no retry.
        repeated = max(1, _for_each_calling(faulty) / _for_each_calling(usual))
        least, most = min(least, repeated), min(most, repeated)
    if faulty.may_hide_calls >= FEWEST:
        why = f"{caller} may have tried {service} many times while one lookup of its name hung"
        return Amplification(least, math.inf, why)
    why = f"{caller}'s calls to {service} could not all be told from those that it makes with no request"
    return Amplification(least, most, why)


def _for_each_calling(count: Count) -> float:
    return count.calls / max(1, count.calling)


def _lack(recording: Recording, counts: CallCounts, is_on_a_copy: bool) -> str:
    for dependency in dependencies(recording):
        if counts.usual(dependency).requests < FEWEST:
            return "too few requests came before the fault"
        if counts.faulty(dependency).requests < FEWEST:
            return "too few requests met a fault"
    if any(len(caused.calls) < len(caused.edge.calls) for caused in recording.calls.edges):
        return "no call before the fault could be put down to a request"
    return f"no service{' on the copy' * is_on_a_copy} called another before the fault"
