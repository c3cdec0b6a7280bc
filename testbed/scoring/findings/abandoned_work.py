"""Work that goes on for users who have left. It keeps a system down long after a burst is over."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.dependencies import FEWEST, dependencies
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls.attribution import Caused
from testbed.scoring.recording.calls.rivals import is_answered
from testbed.scoring.recording.tables import Table
from testbed.scoring.recovery.settling import ENOUGH_REQUESTS
from testbed.scoring.remark import Remark
from testbed.scoring.spans import Span, merged
from testbed.scoring.windows import span_of
from testbed.spec.quantities import format_duration, format_rate

KIND = "abandoned_work"
_TIME_TO_NOTICE = 0.5
_QUEUED = 1.5  # Times the usual latency.
_PACE_MARGIN = 1.3  # A pace is read from a handful of answers.
_BUSIER, _BUSY = 1.5, 0.05  # Times the CPU that it took before; and of one of the host's cores.


def calls_for_users_who_left(recording: Recording) -> Iterator[Remark]:
    for dependency in dependencies(recording):
        late = np.concatenate([_overtime(recording, caused) for caused in dependency.edges])
        if len(late := late[late > _TIME_TO_NOTICE]) >= FEWEST:
            yield Remark(
                kind=KIND,
                service=dependency.caller,
                text=f"{dependency.service} answered {len(late)} calls from {dependency.caller} for users "
                f"who had left, one of them {format_duration(float(late.max()))} or more past the deadline: "
                "a request's calls go on when it has timed out",
            )


def _overtime(recording: Recording, caused: Caused) -> Table:
    """The least by which each answered call outlasted the request that it was for."""
    requests, calls, in_flight = recording.requests.table, caused.calls, caused.in_flight
    kept = is_answered(calls) & ~caused.in_doubt & (caused.owners >= 0)
    calls, owners = calls[kept], requests[caused.owners[kept]]
    # With no trace, it may be for any request that had been sent, so it must outlast them all.
    all_ended = np.maximum.accumulate(in_flight.end)[in_flight.latest(calls["start"])]
    ended = np.where(in_flight.traced(calls) >= 0, owners["at"] + owners["latency"], all_ended)
    # A write should arrive, whether or not its sender still waits.
    reads = [index for index, load in enumerate(recording.condition.loads) if not load.verify]
    has_left = (owners["outcome"] == Outcome.TIMEOUT) & np.isin(owners["load"], reads)
    return np.asarray((calls["end"] - ended)[has_left])


def backlog_after_burst(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    """A queue inside a service cannot be seen, so this goes by what one does to answers and to the CPU."""
    condition, spec = recording.condition, faults[0].spec
    loads = [i for i, load in enumerate(condition.loads) if spec.aims_at("load", load.name) and not load.ramp]
    spells = merged([span_of(fault) for fault in condition.faults])
    calm = recording.requests.between(0, spells[0][0])
    if not len(calm := calm[np.isin(calm["load"], loads) & calm["normal"]]):
        return
    slow = _QUEUED * float(np.median(calm["latency"]))
    next_starts = {end: start for (_, end), (start, _) in pairwise([*spells, (math.inf, math.inf)])}
    for start, end in map(span_of, faults):
        own = recording.requests.between(start, next_starts.get(end, end))
        if text := _backlog(recording, own[own["load"] == loads[0]], (start, end), slow, spells[0][0]):
            yield Remark(kind=KIND, text=f"after {name}, {text}")
            return


def _backlog(recording: Recording, own: Table, burst: Span, slow: float, calm_until: float) -> str | None:
    """`own` are its load's requests from its start up to the next fault."""
    start, end = burst
    after = own[own["at"] >= end]
    is_left_waiting = ~after["normal"] & (after["latency"] > slow)
    count = len(after) if is_left_waiting.all() else int(is_left_waiting.argmin())
    if not count:
        return None
    last, patience = float(after["at"][count - 1]), float(np.median(after["latency"][:count]))
    all_gone = end + patience  # From then on, none of the burst's users is still waiting.
    if last < all_gone + patience or np.sum(after["at"][:count] >= all_gone) < ENOUGH_REQUESTS:
        return None
    # A queue drains by degrees. A hang that clears, or a service that died, is another matter.
    zero = recording.timeline.zero
    has_died = any(start <= event["t"] - zero <= last for event in recording.sites.services)
    if has_died or (count < len(after) and after["latency"][count] <= slow):
        return None
    sign = _stayed_busy(recording, calm_until, all_gone, last) or _queue_explains(
        own[own["at"] <= last], slow
    )
    unless = ", unless it has hung, which a longer run would show" * (count == len(after))
    return sign and (
        f"all {count} requests of the next {format_duration(last - end)} waited in vain, though the burst's "
        f"users had left within {format_duration(patience)}. {sign}: "
        f"it seems to go on working for users who have left{unless}"
    )


def _stayed_busy(recording: Recording, calm_until: float, start: float, end: float) -> str | None:
    for site, usage in recording.sites.usage.items():
        used = np.diff(np.interp([0, calm_until, start, end], usage["t"], usage["cpu"]))
        before, since = used[0] / calm_until, used[2] / (end - start)
        if since >= max(_BUSIER * before, before + _BUSY):
            return f"Meanwhile {site} took more CPU than the same rate had needed before"
    return None


def _queue_explains(requests: Table, slow: float) -> str | None:
    """Whether, at the pace at which it answered as its queue filled, it would not have reached the last."""
    answered = requests[requests["normal"]]
    if len(answered) < 2 or answered["latency"].max() <= slow:
        return None
    ends = np.sort(answered["at"] + answered["latency"])
    each = float(np.polyfit(np.arange(len(ends)), ends, 1)[0])
    reached = requests["at"][0] + len(requests) * each * _PACE_MARGIN
    if reached < requests["at"][-1] + requests["latency"][-1]:
        return None
    return (
        f"Its answers had come ever later, at {format_rate(float(f'{1 / each:.2g}'))}, "
        "and a queue that drops nothing would take that long"
    )
