"""A trace, read twice so that it is never held whole: for its extent, and for the parts that are played."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from testbed.errors import InputError
from testbed.spec.arrivals import Replay
from testbed.spec.quantities import format_duration
from testbed.workload.arrivals.logs import read_log
from testbed.workload.arrivals.routes import request_of, route_of
from testbed.workload.arrivals.times import USUAL_COLUMNS, column_of, seconds_of, unit_of
from testbed.workload.datasets.rows import Row, Say, say_nothing

_SPREADSHEET_DAYS = (36_526, 54_789)  # The years 2000 to 2050.
LEAST_DATE = 1e9  # Seconds since 1970.


class Arrival(NamedTuple):
    at: float
    route: str | None  # Its method and path, where they are wanted.


class ArrivalTrace(NamedTuple):
    replay: Replay
    modified: tuple[int, int]  # So that a changed file is read again.
    requests: int
    first: float
    span: float
    step: float  # Every time is a multiple of this after the first.
    unit_is_assumed: bool
    notes: tuple[str, ...]

    @property
    def tick(self) -> float:
        """What a clock's times were rounded to. A second's requests, sent at once, would be a burst."""
        is_rounded = self.first >= LEAST_DATE and self.step % 1 == 0
        return 0 if not is_rounded else 60 if self.step == 60 and self.first % 60 == 0 else 1

    @property
    def period(self) -> float:
        """It repeats after one average gap, or one step where many requests share a time."""
        return max(self.span * self.requests / (self.requests - 1), self.span + self.step)

    @property
    def rate(self) -> float:
        return self.requests / self.period

    def doubt_of_unit(self, duration: float) -> str | None:
        """Numbers with no unit are seconds. Where a run would then play next to nothing, that is refused."""
        if not self.unit_is_assumed or self.span <= 5 * duration:
            return None
        doubt = (
            f"the times of {self.replay.trace} have no unit, and as seconds they span"
            f" {format_duration(self.span)}; say which it is, with `unit: s` or `unit: ms` beside `trace`"
        )
        if max(self.step, 1 / self.rate) >= max(10, duration / 10):
            raise InputError(doubt)
        return f"Read as seconds: {doubt}."


def read_arrivals(replay: Replay) -> ArrivalTrace:
    status = Path(replay.trace).stat()
    return _survey(replay, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)  # Each condition asks.
def _survey(replay: Replay, modified: tuple[int, int]) -> ArrivalTrace:
    notes: list[str] = []
    requests, first, last, step, origin, has_unit = 0, math.inf, -math.inf, 0, 0.0, False
    for requests, (moment, _, has_unit, _) in enumerate(read_requests(replay, notes.append), 1):  # noqa: B007
        origin = moment if requests == 1 else origin
        first, last = min(first, moment), max(last, moment)
        step = math.gcd(step, round((moment - origin) * 1e6))
    if not requests and (replay.only or replay.paths):
        sought = f"a request that holds {replay.only!r}" if replay.only else "a path"
        raise InputError(f"{replay.trace}: no row records {sought}")
    if not has_unit and _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1] and last - first < 31:
        raise InputError(
            f"{replay.trace}: {first:g} may be a spreadsheet's count of days; save the times as"
            " 2024-05-01 18:17:03.98, or as seconds from 0"
        )
    if last - first < 1e-6:
        raise InputError(" ".join([f"{replay.trace}: needs at least two different times.", *notes]))
    is_assumed = not has_unit and first < LEAST_DATE
    return ArrivalTrace(replay, modified, requests, first, last - first, step / 1e6, is_assumed, tuple(notes))


@lru_cache(maxsize=2)
def arrivals_in(trace: ArrivalTrace, starts: tuple[float, ...], length: float) -> list[Arrival]:
    """In order and from 0: the first, and all within `length` after a start as the trace repeats."""
    spans = sorted((s - lap - trace.tick, s - lap + length) for s in starts for lap in (0, trace.period))
    begins, ends = [begin for begin, _ in spans], list(accumulate((end for _, end in spans), max))
    found = []
    for moment, route, _, _ in read_requests(trace.replay, say_nothing):
        at = moment - trace.first
        if not at or ((before := bisect_right(begins, at)) and at <= ends[before - 1] + 1e-3):
            found.append(Arrival(at, route))
    return list(_spread(sorted(found, key=lambda arrival: arrival.at), trace.tick))


def _spread(arrivals: Iterable[Arrival], tick: float) -> Iterator[Arrival]:
    for at, group in groupby(arrivals, lambda arrival: arrival.at):
        routes = [arrival.route for arrival in group]
        yield from (Arrival(at + tick * place / len(routes), route) for place, route in enumerate(routes))


def read_requests(replay: Replay, say: Say) -> Iterator[tuple[float, str | None, bool, Row]]:
    """Each request's time, its route where that is wanted, whether the unit was stated, and its row."""
    column, unit, route, pathless = None, None, None, 0
    for row in read_log(Path(replay.trace), [replay.column] if replay.column else USUAL_COLUMNS, say):
        if replay.only or replay.paths:
            request = request_of(row.fields) or ""
            route = route_of(request)
            if replay.only and replay.only not in request and replay.only not in (route or ""):
                continue
            if replay.paths and route is None:
                pathless += 1
                continue
        if column is None:
            column = column_of(replay, row.fields)
            unit = unit_of(replay, column, row.fields)
            if (moment := seconds_of(column, unit or 1)) is not None:  # A bare list has no header.
                yield moment, None, unit is not None, Row(row.place, {})
        if (moment := seconds_of(str(value := row.fields.get(column)), unit or 1)) is None:
            raise InputError(
                f"{row.place}: {column} is {'missing' if value in (None, '') else repr(str(value)[:40])}, and"
                " must be a time such as 2024-05-01 18:17:03.98, or seconds such as 12.5"
            )
        yield moment, route if replay.paths else None, unit is not None, row
    if pathless:
        say(f"Rows of {replay.trace} that record no path are left out: {pathless:,}.")
