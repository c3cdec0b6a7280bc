"""All that a worker needs in order to play one load."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from testbed.scenario.base import Model
from testbed.scenario.load import Load

Fields = dict[str, Any]


class Arrival(NamedTuple):
    id: str
    at: float
    row: int | None


class Schedule(Model):
    """Requests in order of time. Columns keep a million of them small and quick to parse."""

    times: list[float] = []
    rows: list[int | None] = []


class Workload(Model):
    load: Load
    rows: dict[int, Fields]  # By position in the dataset; only those that are used.
    warmup: Schedule
    scored: Schedule

    @property
    def name(self) -> str:
        return self.load.name

    @property
    def site(self) -> str:
        return self.load.site

    @property
    def scheduled(self) -> int:
        return len(self.scored.times)

    def arrivals(self) -> Iterator[Arrival]:
        """Every request in order of time, warm-up first."""
        for mark, schedule in (("w", self.warmup), ("", self.scored)):
            for number, (at, row) in enumerate(zip(schedule.times, schedule.rows, strict=True)):
                yield Arrival(f"{self.name}-{mark}{number}", at, row)

    def fields(self, arrival: Arrival) -> Fields:
        return {} if arrival.row is None else self.rows[arrival.row]
