"""What a service was going through at some times: faults, deaths, and want of CPU or memory."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.spans import Span, merged
from testbed.scoring.windows import span_of
from testbed.spec.quantities import format_share, format_size

_BUSY, _ROSE, _MOST_OF_A_VISIT = 0.85, 0.2, 0.7  # Shares of the time.
_SAMPLING = 0.5
_THRASHING = 4 * 2**20  # Bytes read again, a second.
_NEARLY_FULL = 0.5  # Of its memory. With more to spare, it is the host that dropped those files.
_DEATHS = {
    "oom": "it was OOM-killed",
    "fault": "a fault killed it",
    "illegal_instruction": "it died on an instruction that the device's CPU lacks",
}


def fault_over(faults: Sequence[Fault], spans: Sequence[Span]) -> Fault | None:
    """One that most of the spans met. All that share a name count as one."""
    starts, ends = np.reshape(spans, (-1, 2)).T
    met: dict[str, tuple[Fault, np.ndarray]] = {}
    for fault in faults:
        overlaps = (starts < span_of(fault)[1]) & (ends >= fault.start)
        met[fault.name] = fault, overlaps | met.get(fault.name, (fault, False))[1]
    if not met:
        return None
    fault, overlaps = max(met.values(), key=lambda each: each[1].sum())
    return fault if 2 * overlaps.sum() > len(spans) else None


def rate_in(samples: Table, column: str, spans: Sequence[Span]) -> float:
    """What a counter gained a second, in those times."""
    edges = np.reshape(merged(spans), (-1, 2))
    gained = np.diff(np.interp(edges, samples["t"], samples[column])).sum()
    return float(gained / max(np.diff(edges).sum(), 1e-9))


class Strain:
    """Of one copy of a service."""

    def __init__(self, recording: Recording, service: str, spans: Sequence[Span]) -> None:
        self._recording, self._service, self._spans = recording, service, spans
        self._site = recording.condition.services[service].site
        self._usage = recording.sites.by_service.get(service)

    def _faults(self, on_site: bool) -> list[Fault]:
        condition = self._recording.condition
        if on_site:
            names = self._site, condition.sites[self._site].group
            return [fault for fault in condition.faults if fault.spec.aims_at("site", *names)]
        names = self._service, condition.copies.get(self._service, self._service)
        return [fault for fault in condition.faults if fault.spec.aims_at("service", *names)]

    def own_fault(self) -> Fault | None:
        stopping = [fault for fault in self._faults(on_site=True) if fault.spec.stops_processes]
        return fault_over([*self._faults(on_site=False), *stopping], self._spans)

    def pressure(self) -> Fault | None:
        return fault_over(
            [f for f in self._faults(on_site=True) if f.spec.competes_for_resources], self._spans
        )

    def death(self) -> str | None:
        """How it had died, if it was down or starting in most of those times."""
        zero, (starts, ends) = self._recording.timeline.zero, np.reshape(self._spans, (-1, 2)).T
        events = [event for event in self._recording.sites.services if event["service"] == self._service]
        met, how = np.zeros(len(starts), bool), None
        for place, event in enumerate(events):
            if event["event"] == "exited":
                back = next((later["t"] for later in events[place:] if later["event"] == "ready"), math.inf)
                # The rig learns of an exit a moment after its callers do.
                if (overlaps := (starts < back - zero) & (ends > event["t"] - zero - 0.5)).any():
                    code = f" with code {event['exit_code']}" if "exit_code" in event else ""
                    how = how or _DEATHS.get(event.get("cause", ""), f"it exited by itself{code}")
                    met |= overlaps
        return how if 2 * met.sum() > len(starts) else None

    def thrashing(self) -> str | None:
        budgets = {site: budget for site, budget, _ in self._recording.sites.memory_budgets()}
        if self._usage is None or self._site not in budgets:
            return None
        if (rate := rate_in(self._usage, "reread", self._spans)) < _THRASHING:
            return None
        site, budget = self._recording.sites.usage[self._site], budgets[self._site]
        if (site["anon"] + site["cached"]).max() < _NEARLY_FULL * budget and not self.pressure():
            return None
        return (
            f"its files did not fit in {format_size(budget)}, so it read {format_size(rate)} a second again"
        )

    def computing(self, each_visit: float, visits: Sequence[Span], is_overtaken: bool) -> str | None:
        """`each_visit` is the time that a slow one spent in it, and `visits` are all that were read."""
        if self._usage is None:
            return None
        usage, held = self._usage, merged(visits)
        # Work that goes on with no request in it explains none.
        idle = [
            (a[1] + _SAMPLING, b[0] - _SAMPLING) for a, b in pairwise(held) if b[0] - a[1] > 3 * _SAMPLING
        ]
        if idle and rate_in(usage, "busy", idle) >= _BUSY:
            return None
        trims = [_SAMPLING / 2 * (end - start > 2 * _SAMPLING) for start, end in self._spans]
        busy = rate_in(
            usage, "busy", [(a + trim, b - trim) for (a, b), trim in zip(self._spans, trims, strict=True)]
        )
        # A busy service that serves others quickly meanwhile is not short of a core, unless these made it so.
        if busy < _BUSY or (
            is_overtaken and busy - rate_in(usage, "busy", [(0, self._recording.horizon)]) < _ROSE
        ):
            # Samples are too far apart to show a short job, but all visits together show what each costs.
            around = merged([(start - _SAMPLING, end + _SAMPLING) for start, end in held])
            busy = rate_in(usage, "busy", around) * float(np.diff(around).sum()) / len(visits) / each_visit
            if not _MOST_OF_A_VISIT <= busy <= 2:
                return None
        share = format_share(round(min(1, busy), 2))
        return f"it had work for a core {share} of that time{self._rival()}"

    def _rival(self) -> str:
        services, sites = self._recording.condition.services, self._recording.sites
        limits = sites.limits.get(self._site)
        on_site = (name for name, service in services.items() if service.site == self._site)
        used = {
            n: rate_in(sites.by_service[n], "busy", self._spans) for n in on_site if n in sites.by_service
        }
        busy = [name for name, share in used.items() if share >= _BUSY and name != self._service]
        if not limits or not limits["cores"]:
            return ""
        cores = f"{limits['cores']} core{'s' * (limits['cores'] > 1)}"
        site = self._recording.condition.sites[self._site].group
        if len(busy) >= limits["cores"]:
            names = dict.fromkeys(self._recording.condition.copies.get(name, name) for name in busy)
            return f", and shared {site}'s {cores} with {' and '.join(names)}"
        return f", on {site}'s {cores}"
