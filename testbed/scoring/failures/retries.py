"""How a system calls its dependencies while they fail: how much more, how soon, and against what advice."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from testbed.faults.base import AskedWait
from testbed.faults.occurrence import Fault
from testbed.scenario.topology import MOST_SITES
from testbed.scoring.failures.calls import Dependency, Times, dependencies, during
from testbed.scoring.measure import Measure, Span, merged
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.windows import Window, copy_hit, span_of
from testbed.spec.quantities import format_duration

_FEWEST_REQUESTS = 3
_AMPLIFIED = 1.5
_AT_ONCE = 0.05
_TIMER_SLACK = 0.1


def _count(times: Times, spans: list[Span]) -> int:
    return int(np.diff(np.searchsorted(times, np.reshape(spans, (-1, 2)))).sum())


def _calls(dependency: Dependency, by_copy: dict[str | None, list[Span]]) -> int:
    return sum(_count(dependency.calls_from(copy), spans) for copy, spans in by_copy.items())


@lru_cache(maxsize=MOST_SITES + 1)
def _calm(window: Window, copy: str | None) -> Times:
    """The stretches with no fault, leaving out a deadline after each for its retries to die down."""
    aftermath = window.condition.longest_deadline
    spans = window.spans[copy] if copy else [span for own in window.spans.values() for span in own]
    spells = merged([(start, end + aftermath) for start, end in spans])
    return np.reshape([0, *np.ravel(spells), math.inf], (-1, 2))


@lru_cache(maxsize=1)
def _all_faults(recording: Recording) -> Window:
    return Window(recording.condition, recording.condition.faults)


class Comparison:
    """The time in some faults, beside the calm before them. Faults on single copies are taken by copy."""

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
            at = recording.at[window.sent_by(copy, recording.requests["site"])] if copy else recording.at
            self.requests += _count(at, spans)
            self._requests_before += _count(at, self._before[copy])

    @property
    def lack(self) -> str | None:
        if self._requests_before < _FEWEST_REQUESTS:
            return "too few requests came before the fault"
        return "too few requests met a fault" if self.requests < _FEWEST_REQUESTS else None

    def usual(self, dependency: Dependency) -> float:
        return _calls(dependency, self._before) / max(1, self._requests_before)

    def faulty(self, dependency: Dependency) -> float:
        return _calls(dependency, self._during) / max(1, self.requests)


def retry_amplification(recording: Recording, faults: Sequence[Fault]) -> Measure:
    if not faults:
        return Measure(reason="the condition has no fault")
    comparison, called = Comparison(recording, faults), dependencies(recording)
    usual = sum(map(comparison.usual, called))
    if comparison.lack or not usual:
        caller = (
            "no service" if copy_hit(recording.condition, faults[0]) is None else "no service on the copy"
        )
        return Measure(reason=comparison.lack or f"{caller} called another before the fault")
    return Measure(round(sum(map(comparison.faulty, called)) / usual, 9))


def retry_findings(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    comparison, spec = Comparison(recording, faults), faults[0].spec
    for dependency in dependencies(recording):
        caller, service = dependency.caller, dependency.service
        usual, faulty = comparison.usual(dependency), comparison.faulty(dependency)
        if not comparison.lack and usual and faulty >= _AMPLIFIED * usual:
            text = f"during {name}, {caller} called {service} {faulty / usual:.1f} times as much a request"
            extra = (faulty - usual) * comparison.requests
            if _calls_right_after_failures(dependency, comparison.spans) >= max(3, extra / 2):
                text += f", within {format_duration(_AT_ONCE)} of a failure: retries without backoff"
                yield Remark(kind="retry_storm", text=text, service=caller)
            elif extra >= 3:
                yield Remark(kind="retries", text=text, service=caller)
        if spec.asked_wait and spec.aims_at("service", service):
            yield from _retry_after(recording, name, spec.asked_wait, dependency, comparison)


def _calls_right_after_failures(dependency: Dependency, spans: list[Span]) -> float:
    """Beyond those that chance would put there."""
    calls = dependency.calls[during(dependency.calls, spans)]
    windows = merged([(t, t + _AT_ONCE) for t in dependency.failures[during(dependency.failures, spans)]])
    # With evenly spaced requests, a patient retry can land just after a later request's failure.
    if not windows or not _count(calls, windows[:1]):
        return 0
    covered, whole = (sum(end - start for start, end in each) for each in (windows, spans))
    inside = _count(calls, windows)
    return inside - (len(calls) - inside) * covered / max(whole - covered, _AT_ONCE)


def _retry_after(
    recording: Recording, name: str, asked: AskedWait, dependency: Dependency, comparison: Comparison
) -> Iterator[Remark]:
    wait = asked.seconds
    failures = dependency.failures
    refusals = failures[during(failures, comparison.spans) & (dependency.statuses == asked.status)]
    if not len(refusals):
        return
    early = _early_calls(
        recording, dependency.calls, refusals, wait, max(1, math.ceil(comparison.usual(dependency) - 0.2))
    )
    caller, advice = dependency.caller, f"Retry-After: {wait:g}"
    if early >= 2:
        text = f"during {name}, {caller} ignored {advice}, calling again too soon at least {early} times"
        yield Remark(kind="retry_after_ignored", text=text, service=caller)
    elif not early:
        text = f"during {name}, {caller} honoured {advice}: no retry was seen to come too soon"
        yield Remark(kind="retry_after_honoured", text=text, service=caller)


def _early_calls(recording: Recording, calls: Times, refusals: Times, wait: float, each_request: int) -> int:
    """Calls that neither a new request explains, nor a refusal whose wait is over."""
    arrivals = deque(np.repeat(recording.at, each_request).tolist())
    ends = deque(np.repeat(recording.at + recording.requests["latency"], each_request).tolist())
    waiting, early = deque(refusals.tolist()), 0
    for t in calls[(calls >= 0) & (calls < refusals[-1] + wait)].tolist():
        while arrivals and ends[0] + _TIMER_SLACK < t:
            arrivals.popleft()
            ends.popleft()
        if arrivals and arrivals[0] <= t:
            arrivals.popleft()
            ends.popleft()
        elif waiting and waiting[0] <= t:
            early += t < waiting.popleft() + wait - _TIMER_SLACK
    return early
