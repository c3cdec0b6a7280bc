"""Signs, in a system's answers and memory, of a failure path that is missing or broken."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from testbed.faults.occurrence import Fault
from testbed.plan import Condition
from testbed.scoring.failures.calls import dependencies
from testbed.scoring.failures.unmarked import inferred_mask
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording, Table
from testbed.scoring.recovery import first_run
from testbed.scoring.remark import Remark, some_of
from testbed.scoring.senders import ANSWERS_IN_A_ROW, by_sender, sender_name, senders_of
from testbed.scoring.windows import Window, copy_hit, span_of
from testbed.spec.quantities import format_duration, format_size
from testbed.spec.topology import paths_from

_LEAST_GROWTH = 5 * 2**20
_FEWEST_SAMPLES = 6


def _met(recording: Recording, faults: Sequence[Fault]) -> NDArray[np.bool_]:
    mask = np.zeros(len(recording.at), bool)
    mask[Window(recording.condition, faults).positions(recording.at, recording.requests["site"])] = True
    return mask


def _fell_back(recording: Recording) -> NDArray[np.bool_]:
    mask = inferred_mask(recording)
    mask |= recording.requests["marked"]
    return mask


def _ways_in(condition: Condition) -> Iterator[tuple[str, list[str], str]]:
    """Each site that sends a load, the links that its requests cross, and the service that they reach."""
    for load in condition.loads:
        asked = [condition.services_at(url) for url in load.urls()]
        for site in condition.sites_named(load.site):
            paths = paths_from(site, condition.links)
            for copies in asked:
                own = [name for name in copies if condition.services[name].site == site]
                yield from ((site, paths[condition.services[name].site], name) for name in own or copies)


def _are_behind_the_entry(condition: Condition, faults: Sequence[Fault]) -> bool:
    """Whether users could still reach the service that they ask, so that only its dependencies failed."""
    on_the_way: set[tuple[str, str]] = set()
    looking_up: set[tuple[str, str]] = set()  # Of those, the ways that take a name beyond the site.
    for sender, path, service in _ways_in(condition):
        ends = (sender, condition.services[service].site)
        targets = {("service", name) for name in (service, condition.copies.get(service, service))}
        targets |= {("link", name) for link in path for name in (link, condition.links[link].group)}
        targets |= {("site", name) for site in ends for name in (site, condition.sites[site].group)}
        on_the_way |= targets
        looking_up |= targets if path else set()
    return not any(
        (f.spec.target_kind, f.spec.target) in (looking_up if f.spec.only_fails_lookups else on_the_way)
        for f in faults
    )


def missing_timeout(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    first = faults[0]
    if first.spec.competes_for_resources or recording.emulated or not dependencies(recording):
        return
    before = recording.between(0, first.start)
    ended_before = before[before["at"] + before["latency"] < first.start]
    timeouts = int(np.sum(recording.requests["outcome"][_met(recording, faults)] == Outcome.TIMEOUT))
    slow_anyway = np.sum(ended_before["outcome"] == Outcome.TIMEOUT) > len(ended_before) / 10
    if timeouts >= 3 and not slow_anyway and _are_behind_the_entry(recording.condition, faults):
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


def stuck_on_fallback(recording: Recording) -> Iterator[Remark]:
    """Only after a site's last fault: before another, the system may merely not have had the time."""
    condition, requests = recording.condition, recording.requests
    window = Window(condition, condition.faults)
    avoided = _fell_back(recording) | (requests["outcome"] == Outcome.DECLINED)

    def is_stuck(after: NDArray[np.intp]) -> bool:
        is_lasting = len(after) >= ANSWERS_IN_A_ROW and bool(avoided[after[len(after) // 2 :]].all())
        return is_lasting and first_run(requests["normal"][after]) is None

    for copy, spans in window.spans.items():
        if not spans:
            continue
        after = np.flatnonzero((recording.at >= spans[-1][1] - 1e-9) & window.sent_by(copy, requests["site"]))
        own = by_sender(requests[after], senders_of(requests[after[avoided[after]]]))
        stuck = {sender_name(condition, sender): after[at] for sender, at in own if is_stuck(after[at])}
        if not stuck and not is_stuck(after):  # Together, quiet phones may show what none does alone.
            continue
        reaching = (fault for fault in condition.faults if copy_hit(condition, fault) in (None, copy))
        last = max(reaching, key=lambda fault: span_of(fault)[1])
        shown = next(iter(stuck.values()), after)
        dropped = [
            f"; {d.caller} no longer called {d.service}"
            for d in dependencies(recording)
            if len(d.calls) and d.calls[0] < last.start and d.calls[-1] < recording.at[shown[len(shown) // 2]]
        ]
        whom = f" for {some_of(list(stuck))}" if any(stuck) else ""
        yield Remark(
            kind="stuck_on_fallback",
            text=f"{format_duration(recording.horizon - spans[-1][1])} after {last.name} ended, the system "
            f"still fell back or declined{whom}{''.join(dropped)}: "
            "a breaker that never closes, or not in that time",
        )
        return


def memory_growth(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    if faults[0].spec.competes_for_resources or faults[0].spec.stops_processes:
        return
    window = Window(recording.condition, faults)
    for site, usage in recording.usage.items():
        spans = [(start, min(end, recording.horizon)) for start, end in window.spans_at(site)]
        start, end = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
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
