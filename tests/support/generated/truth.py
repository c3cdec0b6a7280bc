"""What each metric truly was, from the services' own logs. It shares no code with the scorer.

Of the run it takes only the inputs: when each request was due, and when the fault was to begin and end.
A truth is a range, as wide as the clocks' resolution and the honest readings of the metric's definition.
"""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tests.support.generated.scenario import FAULT, far_service

AT_THE_DEADLINE = 0.1  # A reply that left this near to its deadline may or may not have been in time.
TIME_RESOLUTION = 0.2
RATIO_RESOLUTION = 0.1
FEWEST_REQUESTS = 3


class Range(NamedTuple):
    low: float
    high: float

    def __str__(self):
        return f"{self.low:.3g}" if self.low == self.high else f"{self.low:.3g} to {self.high:.3g}"


@dataclass
class Visit:
    """One arrival of a request at the app. The load's own retries make several."""

    id: str
    began: float
    ended: float = math.inf
    by: str | None = None
    status: int = 0
    right: bool = False
    marked: bool = False


class Truth:
    """On the scenario's clock: when each request was `due`, the services' `logs`, and when they `stopped`."""

    def __init__(self, design, due, logs, stopped):
        self._design, self._due, self._logs, self._stopped = design, due, logs, stopped
        self._start, self._end = design.before, design.before + design.lasts
        self._visits = {r["visit"]: Visit(r["id"], r["t"]) for r in self._records("app", "take")}
        for record in self._records("app", "reply"):
            facts = {key: record[key] for key in ("by", "status", "right", "marked")}
            vars(self._visits[record["visit"]]).update(facts, ended=record["t"])
        self._last = {key: Visit(key, at) for key, at in due.items()}
        self._last |= {visit.id: visit for visit in self._visits.values()}
        self._in_fault = [key for key, at in due.items() if self._start - 1e-9 <= at < self._end - 1e-9]

    def _records(self, service, *kinds):
        return [record for record in self._logs[service] if record["did"] in kinds]

    def ranges(self) -> dict[str, Range]:
        """By the words that name it in a gate. What the system or its load gives no meaning to is absent."""
        if self._design.writes:
            found = self._writes()
        else:
            found = self._shares() | {
                "recovery_time": self._recovery_time(),
                "time_to_fallback": self._time_to_fallback(),
                "retry_amplification": self._retry_amplification(),
            }
        return {name: value for name, value in found.items() if value is not None}

    def was_disturbed(self):
        """Whether it failed with no fault and not by design, as it does on a host that is too busy."""
        calm = (
            key
            for key, at in self._due.items()
            if min(self._last[key].ended, at + self._design.deadline) < self._start
        )
        return not self._design.writes and not all(self._is_normal(key, 0) for key in calm)

    def requests_behind(self, name):
        return len(self._in_fault if name.endswith(FAULT) else self._due)

    def _answered(self, key, slack):
        visit = self._last[key]
        return 200 <= visit.status < 300 and visit.ended <= self._due[key] + self._design.deadline + slack

    def _shares(self):
        def share(keys, surely, perhaps=None):
            low = sum(self._answered(k, -AT_THE_DEADLINE) and surely(self._last[k]) for k in keys)
            high = sum(
                self._answered(k, AT_THE_DEADLINE) and (perhaps or surely)(self._last[k]) for k in keys
            )
            return Range(low / len(keys), high / len(keys)) if len(keys) >= FEWEST_REQUESTS else None

        found = {}
        for suffix, keys in (("", list(self._due)), (f" during {FAULT}", self._in_fault)):
            found[f"success_rate{suffix}"] = share(keys, lambda v: v.right)
            found[f"silent_failure_rate{suffix}"] = share(keys, lambda v: not v.right and not v.marked)
            if self._design.marker:
                # A row that is always marked is the system's fallback, but not the fault's.
                paths = ("fallback",) if suffix else ("fallback", "standing")
                found[f"fallback_rate{suffix}"] = share(keys, lambda v, paths=paths: v.by in paths)
        return found

    def _time_to_fallback(self):
        """Until the first answer that the fault sent down the other path."""
        met = [k for k, at in self._due.items() if at < self._end and self._last[k].ended >= self._start]
        if not self._design.marker or all(self._is_normal(key, 0) for key in met):
            return None

        def first(slack, must_be_right):
            visits = (self._last[key] for key in met if self._answered(key, slack))
            ends = (v.ended for v in visits if v.by == "fallback" and (v.right or not must_be_right))
            return min(ends, default=math.inf) - self._start

        # With requests far apart, it might have fallen back as soon as the one before had been sent.
        soonest = min(first(AT_THE_DEADLINE, False), self._design.lasts)
        low = soonest - self._longest_gap(self._start, self._start + soonest) - TIME_RESOLUTION
        return Range(max(0, low), first(-AT_THE_DEADLINE, True) + TIME_RESOLUTION)

    def _longest_gap(self, start, end):
        times = [start, *(at for at in self._due.values() if start < at < end), end]
        return max(later - earlier for earlier, later in pairwise(times))

    def _is_normal(self, key, slack):
        """Answered as it would have been with no fault, which a failure by chance is too."""
        visit = self._last[key]
        return visit.by == "chance" or (
            visit.by in ("model", "cache", "standing") and self._answered(key, slack)
        )

    def _recovery_time(self):
        """Until the first right answer arrived, of those after the last request that the fault harmed."""
        after = [key for key, at in self._due.items() if at >= self._end - 1e-9]
        if len(after) < FEWEST_REQUESTS:
            return None

        def back_at(slack):
            harmed = max((self._due[k] for k in after if not self._is_normal(k, slack)), default=-math.inf)
            well = [k for k in after if self._due[k] > harmed and self._last[k].by in ("model", "cache")]
            harmed = max(harmed, self._end)
            if not well:
                return Range(harmed - self._end, math.inf)
            arrived = min(self._last[key].ended for key in well)
            unobserved = self._due[well[0]] - harmed
            return Range(arrived - unobserved - self._end, arrived - self._end)

        low, high = back_at(AT_THE_DEADLINE).low, back_at(-AT_THE_DEADLINE).high
        if any(record["t"] > self._start for record in self._records("app", "stay_broken")):
            high = math.inf
        return Range(max(0, low - TIME_RESOLUTION), high + TIME_RESOLUTION)

    def _retry_amplification(self):
        """The worst dependency's calls for each visit in the fault, over the same before. Probes are none."""
        calm = {number for number, visit in self._visits.items() if visit.ended < self._start}
        met = {number for number, visit in self._visits.items() if self._start <= visit.began < self._end}
        if (
            min(len(calm), len(met), len(self._in_fault)) < FEWEST_REQUESTS
            or self._design.fault == "kill_app"
        ):
            return None
        readings = []
        made = [call for caller in self._logs for call in self._records(caller, "call") if call["visit"]]
        for service in (far_service(self._design), "gateway", "index"):
            calls = [call for call in made if call["service"] == service]
            if usual := sum(call["visit"] in calm for call in calls) / len(calm):
                # Retries outlive the fault's edges, so a call counts by its request's time or by its own.
                by_request = sum(call["visit"] in met for call in calls)
                by_own_time = sum(self._start <= call["t"] < self._end for call in calls)
                readings.append([count / len(met) / usual for count in (by_request, by_own_time)])
        if not readings:
            return None
        worst = [max(reading) for reading in zip(*readings, strict=True)]
        return Range(min(worst) * (1 - RATIO_RESOLUTION), max(worst) * (1 + RATIO_RESOLUTION))

    def _writes(self):
        design, held = self._design, Counter()
        watched_until = max(self._due.values(), default=0) + design.within
        early = Counter()  # As it stood a second before the watch may end.
        for record in self._records("store", "open", "store"):
            held = Counter(record["rows"]) if record["did"] == "open" else held + Counter([record["id"]])
            early = held if record["t"] < watched_until - 1 else early
        last_start = max((r["t"] for r in self._records("app", "start")), default=-math.inf)
        owed = {r["id"]: r["writes"] for r in self._records("app", "owe") if r["t"] > last_start}
        if self._stopped < watched_until - 1:
            early = held = held + Counter(owed)
        if design.store_is_idempotent:
            early, held = Counter(set(early)), Counter(set(held))

        def lost(rows, slack):
            return sum(self._answered(key, slack) and not rows[design.prefix + key] for key in self._due)

        def doubled(rows):
            return sum(rows[design.prefix + key] > 1 for key in self._due)

        return {
            "lost_writes": Range(lost(held, -AT_THE_DEADLINE), lost(early, AT_THE_DEADLINE)),
            "duplicate_writes": Range(doubled(early), doubled(held)),
        }
