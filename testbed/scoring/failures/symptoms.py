"""Signs, in a system's answers and memory, of a failure path that is missing or broken."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from testbed.scenario.faults import Fault
from testbed.scenario.plan import Condition
from testbed.scenario.quantities import format_duration, format_size
from testbed.scenario.topology import paths_from
from testbed.scoring.failures.calls import dependencies, during
from testbed.scoring.failures.unmarked import inferred_mask
from testbed.scoring.measure import merged
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording, Table
from testbed.scoring.recovery import ANSWERS_IN_A_ROW, span_of
from testbed.scoring.remark import Remark
from testbed.scoring.result import FaultResult

_LEAST_GROWTH = 5 * 2**20
_FEWEST_SAMPLES = 6


def _met(recording: Recording, faults: Sequence[Fault]) -> NDArray[np.bool_]:
    return during(recording.at, merged([span_of(fault) for fault in faults]))


def _fell_back(recording: Recording) -> NDArray[np.bool_]:
    mask = inferred_mask(recording)
    mask |= recording.requests["marked"]
    return mask


def _is_behind_the_entry(condition: Condition, fault: Fault) -> bool:
    """Whether users could still reach the service that they ask, so that only its dependencies failed."""
    spec = fault.spec
    for load in condition.loads:
        asked = {str(urlsplit(url).hostname) for url in load.urls()}
        for name, service in condition.services.items():
            if condition.copies.get(name, name).lower() not in asked:
                continue
            path = paths_from(load.site, condition.links)[service.site]
            links = {name for link in path for name in (link, condition.links[link].group)}
            site = getattr(spec, "site", None)
            is_on_the_way = site in (condition.sites[load.site].group, condition.sites[service.site].group)
            if (
                getattr(spec, "link", None) in links
                or getattr(spec, "service", None) in (name, condition.copies.get(name, name))
                or (is_on_the_way and (spec.fault != "dns" or path))
            ):
                return False
    return True


def missing_timeout(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    first = faults[0]
    if first.spec.fault in ("pressure", "exec") or recording.emulated or not dependencies(recording):
        return
    before = recording.between(0, first.start)
    ended_before = before[before["at"] + before["latency"] < first.start]
    timeouts = int(np.sum(recording.requests["outcome"][_met(recording, faults)] == Outcome.TIMEOUT))
    slow_anyway = np.sum(ended_before["outcome"] == Outcome.TIMEOUT) > len(ended_before) / 10
    if timeouts >= 3 and not slow_anyway and _is_behind_the_entry(recording.condition, first):
        yield Remark(
            kind="no_timeout",
            text=f"during {name}, the system could be reached but left {timeouts} requests unanswered: "
            "it has no timeout on a dependency, or one that ends after its users' deadline",
        )


def empty_replies(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    requests = recording.requests
    is_empty = (requests["outcome"] == Outcome.WRONG) & ~requests["normal"] & ~_fell_back(recording)
    if empty := int(np.sum(is_empty & _met(recording, faults))):
        yield Remark(
            kind="empty_replies",
            text=f"during {name}, {empty} of the replies had a 2xx status but no answer in them: "
            "a failure is passed off as a success",
        )


def stuck_on_fallback(recording: Recording, results: Sequence[FaultResult]) -> Iterator[Remark]:
    """Only after the last fault: before another, the system may merely not have had the time."""
    last = max(results, key=lambda fault: np.inf if fault.end is None else fault.end)
    if last.end is None or "recovery_time" not in last.at_least:
        return
    after = recording.between(last.end, np.inf)
    latest = after[len(after) // 2 :]
    avoided = _fell_back(recording)[len(recording.at) - len(latest) :] | (
        latest["outcome"] == Outcome.DECLINED
    )
    if len(after) < ANSWERS_IN_A_ROW or not avoided.all():
        return
    dropped = [
        f"; {d.caller} no longer called {d.service}"
        for d in dependencies(recording)
        if len(d.calls) and d.calls[0] < last.start and d.calls[-1] < latest["at"][0]
    ]
    yield Remark(
        kind="stuck_on_fallback",
        text=f"{format_duration(last.at_least['recovery_time'])} after {last.name} ended, the system "
        f"still fell back or declined{''.join(dropped)}: a breaker that never closes, or not in that time",
    )


def memory_growth(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    fault = max(faults, key=lambda fault: min(span_of(fault)[1], recording.horizon) - fault.start)
    if fault.spec.fault in ("pressure", "kill", "power_cut", "exec"):
        return
    start, end = fault.start, min(span_of(fault)[1], recording.horizon)
    for site, usage in recording.usage.items():
        inside = usage[(usage["t"] >= start) & (usage["t"] <= end)]
        before = usage[(usage["t"] >= max(0, 2 * start - end)) & (usage["t"] < start)]
        if len(inside) < _FEWEST_SAMPLES:
            continue
        growth = inside["memory"][-1] - inside["memory"][0]
        # A queue with a bound fills and then levels off; the danger is one that is still growing.
        halves = [_slope(half) for half in np.array_split(inside, 2)]
        if growth < _LEAST_GROWTH or min(halves) < max(_slope(inside) / 2, 3 * _slope(before)):
            continue
        text = f"during {name}, the memory of {site} grew by {format_size(growth)} and was still growing"
        if limit := site in recording.limits and recording.limits[site]["memory"]:
            lasts = end - start + (limit - inside["memory"][-1]) / halves[1]
            text += f"; at that rate, it runs out after about {format_duration(round(lasts))} of such a fault"
        yield Remark(kind="memory_growth", text=text)


def _slope(usage: Table) -> float:
    if len(usage) < 3 or usage["t"][0] == usage["t"][-1]:
        return 0
    return float(np.polyfit(usage["t"], usage["memory"], 1)[0])
