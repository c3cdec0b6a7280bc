"""Finds how long a service waits before it tries a failed call again, where that is a fixed time."""

from bisect import bisect_left, bisect_right
from collections import Counter

from testbed.scoring.journeys.visits import Visit
from testbed.scoring.recording.calls.in_flight import AT_ONCE

_STEP = 0.005
_FAILURES, _FOLLOWERS = 200, 50  # How many are looked at.
_LEAST, _LEAST_SHARE = 5, 0.25


def usual_pause(visits: list[Visit], calls: list[Visit]) -> float | None:
    """Takes all that one service was asked, and all that it called."""
    failures = [call.end for call in calls if call.has_failed and not call.is_open_ended]
    if len(failures) < _LEAST:
        return None
    # Under an even load, a call that something else set off also comes a fixed time after a failure.
    causes = sorted([visit.looked_up for visit in visits] + [call.end for call in calls])
    starts = sorted(
        call.start
        for call in calls
        if bisect_left(causes, call.start - AT_ONCE) == bisect_right(causes, call.start)
    )
    failures = failures[:: 1 + len(failures) // _FAILURES]
    waits = []
    for end in failures:
        first = bisect_right(starts, end)
        waits += [start - end for start in starts[first : first + _FOLLOWERS]]
    for step, times in Counter(round(wait / _STEP) for wait in waits).most_common(1):
        if times >= max(_LEAST, _LEAST_SHARE * len(failures)):
            return sum(wait for wait in waits if round(wait / _STEP) == step) / times
    return None
