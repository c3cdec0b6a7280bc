"""The calls between services."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from testbed.history.calls import CallsEvent
from testbed.history.format_1 import CallTimesEvent
from testbed.plan import Condition
from testbed.scoring.recording.tables import Times

_Pair = tuple[str, str]  # A caller and a service, by the scenario's names.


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


@dataclass(frozen=True)
class Calls:
    dependencies: list[Dependency]
    received: dict[str, Times]  # By service, each copy apart.


class CallReader:
    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self._calls: dict[_Pair, list[float]] = defaultdict(list)
        self._failures: dict[_Pair, list[tuple[float, int]]] = defaultdict(list)
        self._by_copy: dict[_Pair, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._received: dict[str, list[float]] = defaultdict(list)

    def add(self, event: CallsEvent | CallTimesEvent) -> None:
        if "calls" not in event:
            self._add(event)
            return
        seen = event["calls"]  # type: ignore[typeddict-item]
        endings = [(end, 0 if ending == "reset" else ending) for _, end, ending, *_ in seen]
        failures = [(t, how) for t, how in endings if isinstance(how, int) and (how in (0, 429) or how > 499)]
        times = [call[0] for call in seen]
        self._add(event | {"times": times, "failures": failures})  # type: ignore[arg-type]

    def _add(self, event: CallTimesEvent) -> None:
        caller, service, copies = event["caller"], event["service"], self._condition.copies
        pair, times = (copies.get(caller, caller), copies.get(service, service)), event["times"]
        self._failures[pair] += event["failures"]
        self._calls[pair] += times
        self._received[service] += times
        if caller in copies:
            self._by_copy[pair][self._condition.services[caller].site] += times

    def finish(self, zero: float) -> Calls:
        def in_order(times: list[float]) -> Times:
            return np.sort(np.array(times, np.float64) - zero)

        found = []
        for pair, times in sorted(self._calls.items()):
            failed = np.array(sorted(self._failures[pair]), float).reshape(-1, 2)
            by_copy = {site: in_order(some) for site, some in self._by_copy[pair].items()}
            found.append(Dependency(*pair, in_order(times), failed[:, 0] - zero, failed[:, 1], by_copy))
        return Calls(found, {service: in_order(times) for service, times in self._received.items()})
