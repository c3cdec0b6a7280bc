"""All that a worker needs in order to play one load from one site."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from testbed.spec.base import Model
from testbed.spec.load import Load

Fields = dict[str, Any]


class ScheduledRequest(NamedTuple):
    id: str
    at: float
    row: int | None
    route: str | None = None  # A recorded method and path, as in `GET /a`.


class Share(NamedTuple):
    """The requests that one of several workers plays: every `stride`th, from the time `since` on."""

    offset: int = 0
    stride: int = 1
    since: float = -math.inf

    def holds(self, number: int, at: float) -> bool:
        return at >= self.since and number % self.stride == self.offset


class Schedule(Model):
    """Requests in order of time. Columns keep a million of them small and quick to parse."""

    times: list[float] = []
    rows: list[int | None] = []
    routes: list[str] = []  # Empty unless a trace's paths are sent.


class Workload(Model):
    load: Load
    label: str  # The load's name, and the site's if that is one of several copies.
    rows: dict[int, Fields] = {}  # By position in the dataset; only those that are used.
    files: list[str] = []  # All that its requests carry, by absolute path.
    # By field, the subgroups that no copy of the load plays. Only in the first.
    unplayed: dict[str, list[str]] = {}
    notes: list[str] = []  # On how its files were read. Only in the first, too.
    warmup: Schedule = Schedule()
    scored: Schedule = Schedule()
    is_traced: bool = False  # Each request carries a `traceparent`.

    @property
    def name(self) -> str:
        return self.load.name

    @property
    def site(self) -> str:
        return self.load.site

    @property
    def scheduled(self) -> int:
        return len(self.scored.times)

    def requests(self) -> Iterator[ScheduledRequest]:
        """Every request in order of time, warm-up first."""
        return (request for _, request in self.numbered(Share(), 0))

    def numbered(self, share: Share, first_number: int) -> Iterator[tuple[int, ScheduledRequest]]:
        """The requests of a share, with the numbers by which they are dealt out."""
        for mark, schedule in (("w", self.warmup), ("", self.scored)):
            times, rows = schedule.times, schedule.rows
            start = bisect_left(times, share.since)
            start += (share.offset - first_number - start) % share.stride
            for index in range(start, len(times), share.stride):
                route = schedule.routes[index] if schedule.routes else None
                yield (
                    first_number + index,
                    ScheduledRequest(f"{self.label}-{mark}{index}", times[index], rows[index], route),
                )

    def fields(self, request: ScheduledRequest) -> Fields:
        row = {} if request.row is None else self.rows[request.row]
        return row if request.route is None else row | {"route": request.route.partition("?")[0].strip()}
