"""Signs, in a system's answers, of a failure path that is missing or broken."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from testbed.faults.occurrence import Fault
from testbed.plan import Condition
from testbed.scoring.dependencies import dependencies
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.requests import fell_back
from testbed.scoring.remark import Remark, some_of
from testbed.scoring.senders import ANSWERS_IN_A_ROW, by_sender, first_run, sender_name, senders_of
from testbed.scoring.windows import Window, by_name, copy_hit, span_of
from testbed.spec.quantities import format_duration
from testbed.spec.topology import paths_from


def _met(recording: Recording, faults: Sequence[Fault]) -> NDArray[np.bool_]:
    mask = np.zeros(len(recording.requests.at), bool)
    mask[
        Window(recording.condition, faults).positions(recording.requests.at, recording.requests.table["site"])
    ] = True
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
    if first.spec.competes_for_resources or recording.sites.emulated or not recording.calls.edges:
        return
    before = recording.requests.between(0, first.start)
    ended_before = before[before["at"] + before["latency"] < first.start]
    timeouts = int(np.sum(recording.requests.table["outcome"][_met(recording, faults)] == Outcome.TIMEOUT))
    slow_anyway = np.sum(ended_before["outcome"] == Outcome.TIMEOUT) > len(ended_before) / 10
    if timeouts >= 3 and not slow_anyway and _are_behind_the_entry(recording.condition, faults):
        yield Remark(
            kind="no_timeout",
            text=f"during {name}, the system could be reached but left {timeouts} requests unanswered: "
            "it has no timeout on a dependency, or one that ends after its users' deadline",
        )


def empty_replies(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    requests = recording.requests.table
    is_empty = (requests["outcome"] == Outcome.WRONG) & ~requests["normal"] & ~fell_back(requests)
    if empty := int(np.sum(is_empty & ~requests["injected"] & _met(recording, faults))):
        yield Remark(
            kind="empty_replies",
            text=f"during {name}, {empty} of the replies had a 2xx status but no answer in them: "
            "a failure is passed off as a success",
        )


def injected_pages(recording: Recording) -> Iterator[Remark]:
    requests = recording.requests.table
    if count := int(requests["injected"].sum()):
        faults = [fault for fault in recording.condition.faults if fault.spec.page]
        text = f"{count} of the replies were the page that {some_of(list(by_name(faults)))} made up"
        cleared = max(span_of(fault)[1] for fault in faults) + recording.condition.longest_deadline
        if kept := int(np.sum(requests["injected"] & (requests["at"] > cleared))):
            text += f", {kept} of them long after it ended, as if from a cache"
        yield Remark(kind="injected_page", text=f"{text}: they count as wrong, whatever their status")


def stuck_on_fallback(recording: Recording) -> Iterator[Remark]:
    """Only after a site's last fault: before another, the system may merely not have had the time."""
    condition, requests = recording.condition, recording.requests.table
    window = Window(condition, condition.faults)
    avoided = fell_back(requests) | (requests["outcome"] == Outcome.DECLINED)

    def is_stuck(after: NDArray[np.intp]) -> bool:
        is_lasting = len(after) >= ANSWERS_IN_A_ROW and bool(avoided[after[len(after) // 2 :]].all())
        return is_lasting and first_run(requests["normal"][after]) is None

    for copy, spans in window.spans.items():
        if not spans:
            continue
        after = np.flatnonzero(
            (recording.requests.at >= spans[-1][1] - 1e-9) & window.sent_by(copy, requests["site"])
        )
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
            if len(d.calls)
            and d.calls["start"][0] < last.start
            and d.calls["start"][-1] < recording.requests.at[shown[len(shown) // 2]]
        ]
        whom = f" for {some_of(list(stuck))}" if any(stuck) else ""
        yield Remark(
            kind="stuck_on_fallback",
            text=f"{format_duration(recording.horizon - spans[-1][1])} after {last.name} ended, the system "
            f"still fell back or declined{whom}{''.join(dropped)}: "
            "a breaker that never closes, or not in that time",
        )
        return


def wrong_fallbacks(recording: Recording) -> Iterator[Remark]:
    outcomes = recording.requests.table["outcome"][fell_back(recording.requests.table)]
    if wrong := int(np.sum(outcomes == Outcome.WRONG)):
        text = f"a fallback served {len(outcomes)} of the requests, and was wrong in {wrong} of them"
        yield Remark(kind="wrong_fallbacks", text=text)


def unmarked_fallback(recording: Recording) -> Iterator[Remark]:
    found = recording.unmarked_fallbacks
    if count := int(recording.requests.table["by_standby"].sum()):
        names = " or ".join(found.services)
        text = f"{count} of the answers came from {names}, a fallback that the system does not mark"
        if unsure := found.uncertain:
            text += f"; for {unsure} of them several requests were waiting, so it may have been another's"
        yield Remark(kind="unmarked_fallback", text=text)
