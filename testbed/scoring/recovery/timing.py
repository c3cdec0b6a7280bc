"""Turns the requests that followed a fault into a time."""

from typing import NamedTuple

import numpy as np

from testbed.scoring.measure import Measure
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.tables import Table
from testbed.scoring.recovery.baseline import Baseline
from testbed.scoring.recovery.settling import ENOUGH_REQUESTS, Settling, settling
from testbed.scoring.senders import is_sparse
from testbed.spec.quantities import format_duration

_PRECISE_ENOUGH = 0.5


class Watch(NamedTuple):
    """The time from a fault's end in which recovery can be seen."""

    seconds: float
    ends_in_a_fault: bool

    def words(self, sender: str) -> str:
        limit = "the next fault" if self.ends_in_a_fault else "the end"
        return f"the {format_duration(self.seconds)} before {limit}" + f" for {sender}" * bool(sender)


def settle(after: Table, baseline: Baseline, tests: int) -> Settling:
    """The latest over all ways of failing, in numbers of `after`."""
    views = list(baseline.views(after))
    surely, perhaps, is_over = 0, 0, True
    for positions, failed, usual in views:
        found = settling(failed, after["at"][positions], usual, tests * len(views))
        counts = np.concatenate([[0], positions + 1])
        surely, perhaps = max(surely, int(counts[found.surely])), max(perhaps, int(counts[found.perhaps]))
        is_over &= found.is_over
    return Settling(surely, perhaps, is_over)


def time_of(after: Table, found: Settling, watch: Watch, sender: str = "") -> Measure:
    """`after` is in order of `at`, which counts from the fault's end."""
    where = watch.words(sender)
    if not len(after):
        return Measure(reason=f"no request was scheduled in {where}")
    at, rest = after["at"], after[found.perhaps :]
    unwell_at = float(at[found.surely - 1]) if found.surely else 0.0
    right = rest[rest["outcome"] == Outcome.OK]
    if found.is_over and len(right) and len(rest) >= ENOUGH_REQUESTS:
        arrived = float(np.min(right["at"] + right["latency"]))
        unseen = float(right["at"][0]) - unwell_at  # It may have been well for all of this.
        return Measure(
            round(arrived, 9), low=round(arrived - unseen, 9) if unseen > _PRECISE_ENOUGH else None
        )
    if found.surely == len(after) and not is_sparse(len(after), watch.seconds):
        return Measure(None, watch.seconds, f"answers did not return to how they were before, in {where}")
    bad = np.flatnonzero(after["outcome"] != Outcome.OK)
    if found.surely and not found.is_over and len(rest) < len(after) / 2 and len(after) >= ENOUGH_REQUESTS:
        why = f"{len(bad)} of {len(after)} requests got no right, normal answer, more than before"
    elif found.perhaps > found.surely:
        why = (
            f"{len(bad)} of {len(after)} requests got no right, normal answer, and too few came before the"
            " first fault to tell whether that is usual"
        )
    else:
        why = "1 good request was" if len(rest) == 1 else f"{len(rest)} good requests were"
        why += " too few to tell"
    return Measure(None, round(unwell_at, 9) or None, f"{why}, in {where}")
