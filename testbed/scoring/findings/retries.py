"""How a system calls its dependencies while they fail: how soon, and against what advice."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from testbed.faults.base import AskedWait
from testbed.faults.occurrence import Fault
from testbed.scoring.dependencies import FEWEST, CallCounts, Dependency, dependencies
from testbed.scoring.metrics.retries import amplification
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls.edges import Ended, has_failed
from testbed.scoring.recording.calls.in_flight import SLACK
from testbed.scoring.recording.tables import Table, Times
from testbed.scoring.remark import Remark
from testbed.scoring.spans import Span, count_during, during, merged
from testbed.spec.quantities import format_duration

_AMPLIFIED = 1.5
_AT_ONCE = 0.05
_TIMER_SLACK = 0.1


def retry_findings(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    counts, spec = CallCounts(recording, faults), faults[0].spec
    found = {each: amplification(recording, counts, each) for each in dependencies(recording)}
    for dependency, amplified in found.items():
        caller, service = dependency.caller, dependency.service
        # A service that is asked twice as often, and passes that on, has retried nothing.
        inflow = max(
            [1, *(each.value or each.low for d, each in found.items() if each and d.service == caller)]
        )
        if amplified and amplified.low >= _AMPLIFIED * inflow:
            times = f"at least {amplified.low:.1f}" if amplified.value is None else f"{amplified.value:.1f}"
            text = f"during {name}, {caller} called {service} {times} times as much a request"
            extra = counts.faulty(dependency).calls * (1 - inflow / amplified.low)
            if _calls_right_after_failures(dependency.calls, counts.spans) >= max(FEWEST, extra / 2):
                text += f", within {format_duration(_AT_ONCE)} of a failure: retries without backoff"
                yield Remark(kind="retry_storm", text=text, service=caller)
            elif extra >= FEWEST:
                yield Remark(kind="retries", text=text, service=caller)
        if spec.asked_wait and spec.aims_at("service", service):
            yield from _retry_after(recording, name, spec.asked_wait, dependency, counts, inflow)


def _calls_right_after_failures(calls: Table, spans: list[Span]) -> float:
    """Beyond those that chance would put there. A caller that timed out has waited already."""
    starts = calls["start"][during(calls["start"], spans)]
    failures = calls["end"][has_failed(calls) & (calls["status"] != Ended.ABANDONED)]
    windows = merged([(t, t + _AT_ONCE) for t in failures[during(failures, spans)] + 1e-6])
    # With evenly spaced requests, a patient retry can land just after a later request's failure.
    if not windows or not count_during(starts, windows[:1]):
        return 0
    covered, whole = (sum(end - start for start, end in each) for each in (windows, spans))
    inside = count_during(starts, windows)
    return inside - (len(starts) - inside) * covered / max(whole - covered, _AT_ONCE)


def _retry_after(
    recording: Recording,
    name: str,
    asked: AskedWait,
    dependency: Dependency,
    counts: CallCounts,
    inflow: float,
) -> Iterator[Remark]:
    calls, usual, faulty = dependency.calls, counts.usual(dependency), counts.faulty(dependency)
    refusals = np.sort(calls["end"][during(calls["end"], counts.spans) & (calls["status"] == asked.status)])
    if not len(refusals):
        return
    each_attempt = math.ceil(max(1, usual.calls / max(1, usual.calling)) * inflow - 0.2)
    early, first = _early_calls(recording, calls, refusals, asked.seconds, each_attempt)
    caller, advice = dependency.caller, f"Retry-After: {asked.seconds:g}"
    if early >= 2 + faulty.in_doubt:
        text = f"during {name}, {caller} ignored {advice}, calling again too soon at least {early} times"
        yield Remark(kind="retry_after_ignored", text=text, service=caller)
    # Requests that needed no call, as with a cache, may have been taken for the cause of a retry.
    elif not early and count_during(first, counts.spans) <= 1.25 * usual.each * faulty.attempts * inflow + 1:
        text = f"during {name}, {caller} honoured {advice}: no retry was seen to come too soon"
        yield Remark(kind="retry_after_honoured", text=text, service=caller)


def _early_calls(
    recording: Recording, calls: Table, refusals: Times, wait: float, each_attempt: int
) -> tuple[int, Times]:
    """How many calls neither a new attempt nor a finished wait explains; and those that an attempt does."""
    since, until = refusals[0] - recording.condition.longest_deadline, refusals[-1] + wait
    requests = recording.requests.between(since, until)
    ends = requests["at"] + requests["latency"]
    lasts_until = np.where(requests["outcome"] == Outcome.TIMEOUT, np.inf, ends + SLACK)
    allowed = np.column_stack([requests["at"], ends, lasts_until])
    arrivals = deque(np.repeat(allowed, each_attempt * requests["attempts"], axis=0).tolist())
    waiting, early, first = deque(refusals.tolist()), 0, []
    unused: deque[list[float]] = deque()
    for start, end in calls[during(calls["start"], [(max(0, since), until)])][["start", "end"]].tolist():
        while arrivals and arrivals[0][0] <= start:
            unused.append(arrivals.popleft())
        while unused and (unused[0][1] < start or unused[0][2] < end):
            unused.popleft()
        if unused:
            unused.popleft()
            first.append(start)
        elif waiting and waiting[0] <= start:
            early += start < waiting.popleft() + wait - _TIMER_SLACK
    return early, np.array(first)
