"""The calls between services, on the scenario's clock."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.measure import Span
from testbed.scoring.recording import Recording

Times = NDArray[np.float64]


@dataclass(frozen=True)
class Dependency:
    """All copies of a caller and of a service count as one."""

    caller: str
    service: str
    calls: Times
    failures: Times
    statuses: Times  # Of each failure; 0 is a reset.
    by_copy: dict[str, Times]  # The calls again, by site, where the caller has copies.

    def calls_from(self, copy: str | None) -> Times:
        """Empty for a caller that the copies share, whose calls cannot be put down to one of them."""
        return self.calls if copy is None else self.by_copy.get(copy, self.calls[:0])


@lru_cache(maxsize=1)
def dependencies(recording: Recording) -> list[Dependency]:
    copies = recording.condition.copies
    calls: dict[tuple[str, str], list[float]] = defaultdict(list)
    failures: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    own: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for event in recording.others["calls"]:
        pair = (copies.get(event["caller"], event["caller"]), copies.get(event["service"], event["service"]))
        calls[pair] += event["times"]
        failures[pair] += event["failures"]
        if event["caller"] in copies:
            own[pair][recording.condition.services[event["caller"]].site] += event["times"]
    found = []
    for pair in sorted(calls):
        failed = np.array(sorted(failures[pair]), dtype=float).reshape(-1, 2)
        times = np.sort(np.array(calls[pair], dtype=float)) - recording.zero
        by_copy = {site: np.sort(np.array(some, float)) - recording.zero for site, some in own[pair].items()}
        found.append(Dependency(*pair, times, failed[:, 0] - recording.zero, failed[:, 1], by_copy))
    return found


def during(times: Times, spans: list[Span]) -> NDArray[np.bool_]:
    """Which of the times lie in one of the spans, which are in order and do not overlap."""
    return (np.searchsorted(np.ravel(spans), times, side="right") % 2).astype(bool)
