"""How a system calls its dependencies while they fail: how soon, and against what advice."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from testbed.faults.base import AskedWait
from testbed.faults.occurrence import Fault
from testbed.scoring.metrics.retries import CallRates
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls import Dependency
from testbed.scoring.recording.tables import Times
from testbed.scoring.remark import Remark
from testbed.scoring.spans import Span, count_during, during, merged
from testbed.spec.quantities import format_duration

_AMPLIFIED = 1.5
_AT_ONCE = 0.05
_TIMER_SLACK = 0.1


def retry_findings(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    rates, spec = CallRates(recording, faults), faults[0].spec
    for dependency in recording.calls.dependencies:
        caller, service = dependency.caller, dependency.service
        usual, faulty = rates.usual(dependency), rates.faulty(dependency)
        if not rates.lack and usual and faulty >= _AMPLIFIED * usual:
            text = f"during {name}, {caller} called {service} {faulty / usual:.1f} times as much a request"
            extra = (faulty - usual) * rates.requests
            if _calls_right_after_failures(dependency, rates.spans) >= max(3, extra / 2):
                text += f", within {format_duration(_AT_ONCE)} of a failure: retries without backoff"
                yield Remark(kind="retry_storm", text=text, service=caller)
            elif extra >= 3:
                yield Remark(kind="retries", text=text, service=caller)
        if spec.asked_wait and spec.aims_at("service", service):
            yield from _retry_after(recording, name, spec.asked_wait, dependency, rates)


def _calls_right_after_failures(dependency: Dependency, spans: list[Span]) -> float:
    """Beyond those that chance would put there."""
    calls = dependency.calls[during(dependency.calls, spans)]
    windows = merged([(t, t + _AT_ONCE) for t in dependency.failures[during(dependency.failures, spans)]])
    # With evenly spaced requests, a patient retry can land just after a later request's failure.
    if not windows or not count_during(calls, windows[:1]):
        return 0
    covered, whole = (sum(end - start for start, end in each) for each in (windows, spans))
    inside = count_during(calls, windows)
    return inside - (len(calls) - inside) * covered / max(whole - covered, _AT_ONCE)


def _retry_after(
    recording: Recording, name: str, asked: AskedWait, dependency: Dependency, rates: CallRates
) -> Iterator[Remark]:
    wait = asked.seconds
    failures = dependency.failures
    refusals = failures[during(failures, rates.spans) & (dependency.statuses == asked.status)]
    if not len(refusals):
        return
    early = _early_calls(
        recording, dependency.calls, refusals, wait, max(1, math.ceil(rates.usual(dependency) - 0.2))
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
    arrivals = deque(np.repeat(recording.requests.at, each_request).tolist())
    ends = deque(
        np.repeat(recording.requests.at + recording.requests.table["latency"], each_request).tolist()
    )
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
