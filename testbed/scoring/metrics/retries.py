"""How much more a system calls its dependencies in a fault: `retry_amplification`."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.measure import NO_FAULT, Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls import Dependency
from testbed.scoring.recording.tables import Times
from testbed.scoring.spans import Span, count_during, merged
from testbed.scoring.windows import Window, copy_hit, span_of

_FEWEST_REQUESTS = 3


def retry_amplification(stretch: Stretch) -> Measure:
    recording, faults = stretch.recording, stretch.faults
    if not faults:
        return NO_FAULT
    rates, called = CallRates(recording, faults), recording.calls.dependencies
    usual = sum(map(rates.usual, called))
    if rates.lack or not usual:
        caller = (
            "no service" if copy_hit(recording.condition, faults[0]) is None else "no service on the copy"
        )
        return Measure(reason=rates.lack or f"{caller} called another before the fault")
    return Measure(round(sum(map(rates.faulty, called)) / usual, 9))


def _calls(dependency: Dependency, by_copy: dict[str | None, list[Span]]) -> int:
    return sum(count_during(dependency.calls_from(copy), spans) for copy, spans in by_copy.items())


@once
def _calm(window: Window, copy: str | None) -> Times:
    """The stretches with no fault, leaving out a deadline after each for its retries to die down."""
    aftermath = window.condition.longest_deadline
    spans = window.spans[copy] if copy else [span for own in window.spans.values() for span in own]
    spells = merged([(start, end + aftermath) for start, end in spans])
    return np.reshape([0, *np.ravel(spells), math.inf], (-1, 2))


@once
def _all_faults(recording: Recording) -> Window:
    return Window(recording.condition, recording.condition.faults)


class CallRates:
    """Calls a request in some faults, and in the calm before them. Faults on one copy are taken by copy."""

    def __init__(self, recording: Recording, faults: Sequence[Fault]) -> None:
        def played(spans: Iterable[Span]) -> list[Span]:
            return merged([(a, min(b, recording.horizon)) for a, b in spans if a < min(b, recording.horizon)])

        self.spans = played(map(span_of, faults))
        window, every = Window(recording.condition, faults), _all_faults(recording)
        parts = window.spans
        if parts[None]:  # Some reach every site.
            parts = {None: list(map(span_of, faults))}
        self._during = {copy: played(spans) for copy, spans in parts.items() if spans}
        self._before: dict[str | None, list[Span]] = {}
        self.requests = self._requests_before = 0
        for copy, spans in self._during.items():
            calm = _calm(every, copy)
            self._before[copy] = calm[calm[:, 1] <= max(start for start, _ in parts[copy])].tolist()
            at = (
                recording.requests.at[window.sent_by(copy, recording.requests.table["site"])]
                if copy
                else recording.requests.at
            )
            self.requests += count_during(at, spans)
            self._requests_before += count_during(at, self._before[copy])

    @property
    def lack(self) -> str | None:
        if self._requests_before < _FEWEST_REQUESTS:
            return "too few requests came before the fault"
        return "too few requests met a fault" if self.requests < _FEWEST_REQUESTS else None

    def usual(self, dependency: Dependency) -> float:
        return _calls(dependency, self._before) / max(1, self._requests_before)

    def faulty(self, dependency: Dependency) -> float:
        return _calls(dependency, self._during) / max(1, self.requests)
