"""Gives each call that a service made to the visit that was waiting for it.

A call lies inside its visit. Most are tied to it: they begin as it or another of its calls ends or begins,
or end so, or begin a fixed pause after one that failed. The closest ties are the least likely to be chance,
so those are taken first, and each brings more.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import accumulate, count, islice

from testbed.scoring.journeys.pauses import usual_pause
from testbed.scoring.journeys.visits import Visit, mark_retries
from testbed.scoring.recording.calls.in_flight import AT_ONCE, SLACK

_TOGETHER = 0.015  # Calls that begin so near each other may have been made side by side.
_ABANDONED_LATE = 0.1
_LOOKED_AT, _MOST_WAITING = 4, 200
# A tie counts as so many seconds looser if the visit has such a call already, or has another open.
_REPEATED, _OVERLAPPING = 0.01, 0.03
_ABOUT_ONCE = 1.2
_UNAWAITED = 0.2  # Of a kind of call. If so many outlive their visits, the rest may not be waited for either.


def nest(visits: list[Visit], calls: list[Visit], round_trip: Callable[[Visit], float]) -> list[Visit]:
    """Takes all that one service was asked, and all that it called. Gives the calls that found no visit."""
    matcher = _Matcher(visits, calls, round_trip)
    matcher.match()
    made = Counter(map(_kind, calls))
    outliving = Counter(_kind(call) for call in matcher.outliving if call not in matcher.is_tied)
    unawaited = {kind for kind, times in outliving.items() if times >= max(2, _UNAWAITED * made[kind])}
    for visit in visits:
        visit.calls.sort(key=lambda call: call.start)
        for call, following in zip(visit.calls, [*visit.calls[1:], None], strict=False):
            led_on = min(abs(t - call.end) for t in (*matcher.ends[visit], (following or call).start))
            if _kind(call) in unawaited and led_on > AT_ONCE and not _may_leave(visit):
                call.parent = None
            elif following and call.is_open_ended and following.start > call.start + _TOGETHER:
                call.end = call.looked_up = min(call.end, following.start)
        visit.calls = [call for call in visit.calls if call.parent is visit]
        mark_retries(visit.calls)
    return [call for call in calls if call.parent is None]


def _kind(call: Visit) -> tuple[str, str]:
    return call.service, call.route


def _has_made(visit: Visit, call: Visit) -> bool:
    """A failure and its retry are no repetition, whichever was found first."""
    alike = (other for other in visit.calls[-_MOST_WAITING:] if _kind(other) == _kind(call))
    return any(not min(other, call, key=lambda one: one.start).has_failed for other in alike)


def _may_leave(visit: Visit) -> bool:
    """One that has gone wrong may have answered without waiting for its call."""
    return visit.was_left or visit.went_wrong or visit.has_failed


class _Moments:
    """Calls, in order of one of their times."""

    def __init__(self, calls: list[Visit], time_of: Callable[[Visit], float]) -> None:
        self.calls = sorted(calls, key=time_of)
        self._times = list(map(time_of, self.calls))

    def near(self, t: float, before: float, after: float) -> list[tuple[float, Visit]]:
        """A few on each side that have no visit yet, each with how far off it is."""
        first, last = bisect_left(self._times, t - before), bisect_right(self._times, t + after)
        middle = bisect_left(self._times, t, first, last)
        sides = range(middle - 1, first - 1, -1), range(middle, last)
        free = (islice((i for i in side if self.calls[i].parent is None), _LOOKED_AT) for side in sides)
        return [(abs(self._times[i] - t), self.calls[i]) for side in free for i in side]


class _Matcher:
    def __init__(self, visits: list[Visit], calls: list[Visit], round_trip: Callable[[Visit], float]) -> None:
        self._visits = sorted(visits, key=lambda visit: visit.start)
        self._starting, self._ending = _Moments(calls, lambda c: c.start), _Moments(calls, lambda c: c.end)
        self._one_way = {visit: round_trip(visit) / 2 for visit in visits}
        self.ends = {v: {v.end - way, (v.replied or v.end) - way} for v, way in self._one_way.items()}
        self._offers: list[tuple[float, int, float, Visit, Visit]] = []
        self._numbers = count()
        made = Counter(map(_kind, calls))
        self._made_once = {kind for kind, times in made.items() if times <= _ABOUT_ONCE * len(visits)}
        self._pause = usual_pause(visits, calls)
        self.is_tied: set[Visit] = set()
        self.outliving: set[Visit] = set()  # They began with a visit that went well, and did not wait.

    def match(self) -> None:
        self._follow_traces()
        for visit, one_way in self._one_way.items():
            blur = 2 * AT_ONCE if one_way else 0  # Across a link, when it arrived and left is worked out.
            arrived = (visit.delivered or visit.looked_up) - one_way if one_way else visit.looked_up
            self._offer(visit, self._starting.near(arrived, blur, max(blur, AT_ONCE)))
            for end in () if visit.was_left else self.ends[visit]:
                self._offer(visit, self._ending.near(end, max(blur, AT_ONCE), max(blur, SLACK)))
        self._take_offers()
        starts = [visit.start for visit in self._visits]
        open_until = list(accumulate((visit.end for visit in self._visits), max))
        for call in self._starting.calls:
            if call.parent is None and not call.is_background:
                first, last = bisect_left(open_until, call.start), bisect_right(starts, call.start)
                self._guess(call, (self._visits[i] for i in range(first, last)))

    def _follow_traces(self) -> None:
        by_trace = defaultdict(list)
        for visit in self._visits:
            by_trace[visit.trace].append(visit)
        for call in self._starting.calls:
            if call.trace >= 0 and (own := by_trace.get(call.trace)):
                if owner := next((visit for visit in reversed(own) if self._fits(visit, call)), None):
                    self._give(owner, call)
                elif not any(map(_may_leave, own)):
                    self.outliving.add(call)

    def _fits(self, visit: Visit, call: Visit) -> bool:
        if not visit.start <= call.start < visit.end or 0 <= call.trace != visit.trace >= 0:
            return False
        slack = _ABANDONED_LATE if call.was_left else SLACK
        return call.end <= visit.end + slack or _may_leave(visit) or call.is_open_ended

    def _handicap(self, visit: Visit, call: Visit) -> float:
        others = visit.calls[-_MOST_WAITING:]
        overlaps = any(
            min(other.end, call.end) - max(other.start, call.start) > _TOGETHER / 3
            for other in others
            if not (other.is_open_ended or call.is_open_ended)
        )
        outlives = call.end > visit.end + _ABANDONED_LATE and not visit.was_left
        return _REPEATED * (_has_made(visit, call) + outlives) + _OVERLAPPING * overlaps

    def _offer(self, visit: Visit, calls: list[tuple[float, Visit]]) -> None:
        for gap, call in calls:
            if self._fits(visit, call):
                heappush(self._offers, (gap, next(self._numbers), gap, visit, call))
            elif gap <= _TOGETHER and call.end > visit.end > call.start >= visit.start and not visit.calls:
                self.outliving.add(call)

    def _take_offers(self) -> None:
        while self._offers:
            cost, _, gap, visit, call = heappop(self._offers)
            # Evenly spaced requests can tie each one's call to the last one's.
            if call.parent is not None or (_kind(call) in self._made_once and _has_made(visit, call)):
                continue
            handicap = self._handicap(visit, call)
            if gap + handicap > cost:
                heappush(self._offers, (gap + handicap, next(self._numbers), gap, visit, call))
            elif handicap < _OVERLAPPING or self._is_beside(visit, call):
                self.is_tied.add(call)
                self._give(visit, call)

    def _is_beside(self, visit: Visit, call: Visit) -> bool:
        """Or in place of one that was left running."""
        return any(abs(c.start - call.start) <= _TOGETHER or c.end > visit.end + SLACK for c in visit.calls)

    def _give(self, visit: Visit, call: Visit) -> None:
        call.parent = visit
        visit.calls.append(call)
        late = _ABANDONED_LATE if call.was_left else _TOGETHER / 3
        self._offer(visit, self._starting.near(call.end, _TOGETHER / 3, max(late, AT_ONCE)))
        self._offer(visit, self._ending.near(call.start, AT_ONCE, _TOGETHER / 3))
        self._offer(visit, self._starting.near(call.start, _TOGETHER, _TOGETHER))
        if self._pause and call.has_failed:
            self._offer(visit, self._starting.near(call.end + self._pause, _TOGETHER / 3, _TOGETHER / 3))

    def _guess(self, call: Visit, visits: Iterator[Visit]) -> None:
        """Of those with room for it, the one longest due a retry. Or, as in a queue, the first to end."""
        ranked = []
        for visit in islice((visit for visit in visits if visit.end > call.start), _MOST_WAITING):
            may_hold = call.end <= visit.end + _ABANDONED_LATE or _may_leave(visit)
            if may_hold and self._fits(visit, call) and (cost := self._handicap(visit, call)) < _OVERLAPPING:
                earlier = (c for c in visit.calls if c.service == call.service and c.start < call.start)
                last = max(earlier, key=lambda one: one.start, default=None)
                failed_at = last.end if last and last.has_failed and not last.is_open_ended else math.inf
                ranked.append(((cost, failed_at, visit.end), visit))
        if ranked:
            self._give(min(ranked, key=lambda each: each[0])[1], call)
            self._take_offers()
