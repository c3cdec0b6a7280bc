"""Judges a trial. A gate is broken only if it failed, and some system could have kept it."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from testbed.experiments.explore.criteria import FIRM, RECOVERY
from testbed.experiments.explore.reach import Reach
from testbed.experiments.explore.trials import STARTS, Ruling
from testbed.faults.occurrence import Fault
from testbed.plan import REFERENCE, STRESSED
from testbed.report.text import value_of
from testbed.scoring.gates import compare
from testbed.scoring.metrics import measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.tables import Table
from testbed.scoring.recording.writes import lost
from testbed.scoring.result import GateResult
from testbed.scoring.run import ScoredRun
from testbed.scoring.verdict import failed_starts
from testbed.spec.gates import Gate
from testbed.spec.metrics import METRICS, Need
from testbed.spec.topology import DEVICE

_RECONNECTING = 1.0  # A connection that was tried while the way was shut is tried again a second later.
_A_HICCUP = 0.03  # Of the requests, which a crowded host may spoil unnoticed.
_SURELY_STORED = 0.5  # So long after it was acknowledged.


def judge(scored: ScoredRun) -> Ruling:
    result, ruling = scored.result, Ruling()
    ruling.doubts = {doubt.kind: doubt.text for doubt in result.doubts}
    if unstarted := failed_starts(result):
        ruling.broken[STARTS] = result.conditions[unstarted[0]].detail or ""
        return ruling
    excuses = _Excuses(scored)
    scores = result.conditions[STRESSED]
    ruling.recovery = scores.metrics[RECOVERY] or 0
    for gate, judged in zip(excuses.condition.gates, result.gates, strict=True):
        if judged.voided_by or (not excuses.condition.faults and Need.FAULT in METRICS[gate.metric].needs):
            continue
        is_never_back = gate.metric == RECOVERY and judged.value is None and (judged.at_least or 0) > 0
        if judged.verdict == "fail" and not excuses.cover(gate, judged, ruling.notes):
            ruling.broken[gate.text] = value_of(judged)
            ruling.is_marginal |= gate.metric not in FIRM and not (is_never_back or _is_far_off(gate, scored))
        elif is_never_back and judged.verdict != "pass":
            ruling.unjudged[gate.text] = judged.reason or ""
            is_lasting = (judged.at_least or 0) > (excuses.condition.duration - excuses.clear) / 2
            ruling.unfinished += [gate.text] * (is_lasting and not excuses.ran_out_of_memory)
        elif judged.verdict == "inconclusive":
            ruling.unjudged[gate.text] = judged.reason or ""
        else:
            ruling.held.append(gate.text)
    return ruling


def _is_far_off(gate: Gate, scored: ScoredRun) -> bool:
    """A share that is missed by more than chance, in a trial that the host can vouch for."""
    interval = scored.result.conditions[STRESSED].intervals.get(gate.metric)
    if interval is None or scored.result.doubts or gate.for_each or METRICS[gate.metric].unit != "share":
        return False
    ends = (max(0, interval[0] - _A_HICCUP), 1 if interval[1] is None else min(1, interval[1] + _A_HICCUP))
    return all(compare(gate, end, None) == "fail" for end in ends)


class _Excuses:
    def __init__(self, scored: ScoredRun) -> None:
        self._recording = recording = scored.recordings[STRESSED]
        self._whole = Stretch.whole(recording, scored.recordings.get(REFERENCE))
        self.condition = recording.condition
        self.faults = [fault for fault in self.condition.faults if not fault.generated]
        self._reach = Reach(self.condition)
        self.clear = max((fault.end or 0 for fault in self.faults), default=0)

    def cover(self, gate: Gate, judged: GateResult, notes: list[str]) -> bool:
        """Whether the failure of this gate is one that no system could have avoided."""
        if self.ran_out_of_memory and gate.metric not in ("lost_writes", "duplicate_writes"):
            return True
        if gate.metric == RECOVERY:
            own = (judged.value or judged.at_least or 0) - max(map(self._aftermath, self.faults), default=0)
            return compare(gate, max(0, own), None) != "fail"
        if gate.metric == "time_to_fallback":
            requests = self._recording.requests.table
            is_shut = any(self._reach.shuts_an_entry(fault.spec) for fault in self.faults)
            return is_shut or not np.any((requests["outcome"] > Outcome.FALLBACK) & ~self._excused)
        if gate.metric in ("lost_writes", "sync_time") and (witness := self._forgetful_witness()):
            notes.append(
                f"{witness} keeps nothing when it is stopped, so it is taken for a stand-in, and what it"
                " forgot is not counted as lost."
            )
            return True
        if METRICS[gate.metric].is_of_requests and self._excused.any():
            return gate.for_each is not None or not self._fails_even_so(gate)
        # What a request costs, or causes, is divided by those that never got in.
        return gate.metric.endswith("_per_request") and bool(self._excused.any())

    @cached_property
    def ran_out_of_memory(self) -> bool:
        """While other work, which the search put there, held it."""
        is_pressed = any(fault.spec.needs().bounded_memory for fault in self.faults)
        return is_pressed and any(event["event"] == "oom_killed" for event in self._recording.sites.services)

    def _aftermath(self, fault: Fault) -> float:
        """How long it outlasts its end: by the wait that it asked for, or until what it stopped is up."""
        zero, end = self._recording.timeline.zero, fault.end or 0
        waits = [fault.spec.asked_wait.seconds if fault.spec.asked_wait else 0.0]
        if lifted := self._recording.timeline.faults.get((fault.id, "end")):
            waits.append(lifted["t"] - zero - end)
        for name in self._reach.of(fault.spec) if fault.spec.stops_processes else ():
            ready = (
                event["t"] - zero - end
                for event in self._recording.sites.services
                if event["event"] == "ready" and self._reach.name(event["service"]) == name
            )
            waits.append(next((wait for wait in ready if wait > 0), 0))
        return max(waits)

    @cached_property
    def _excused(self) -> NDArray[np.bool_]:
        requests = self._recording.requests.table
        excused = np.zeros(len(requests), bool)
        # A wrong answer of the system's own making is never the best that it could do.
        is_its_own = (requests["outcome"] == Outcome.WRONG) & ~requests["injected"]
        for fault in self.faults:
            if self._reach.shuts_an_entry(fault.spec):
                end = (fault.end or 0) + self._aftermath(fault) + _RECONNECTING
                excused |= _met(requests, fault.start, end) & ~is_its_own
        if span := self._all_down():
            excused |= _met(requests, *span) & (requests["outcome"] == Outcome.DECLINED)
        return excused

    def _all_down(self) -> tuple[float, float] | None:
        """When several faults together held every service behind the entry. To refuse is then right."""
        behind = self._reach.site_of.keys() - self._reach.entries
        hitting = [fault for fault in self.faults if self._reach.of(fault.spec) & behind]
        if len(hitting) < 2 or not behind <= {name for f in hitting for name in self._reach.of(f.spec)}:
            return None
        end = min(fault.end or 0 for fault in hitting) + max(map(self._aftermath, hitting)) + _RECONNECTING
        return max(fault.start for fault in hitting), end

    def _fails_even_so(self, gate: Gate) -> bool:
        """Had the excused requests gone as the good ones did."""
        requests = self._recording.requests.table
        others = requests[~self._excused]
        good = others[others["outcome"] == Outcome.OK]
        mended = np.concatenate([others, np.resize(good, len(requests) - len(others)) if len(good) else good])
        found = measure(replace(self._whole, requests=mended), [gate.metric])[gate.metric]
        return compare(gate, found.value, found.at_least) == "fail"

    def _forgetful_witness(self) -> str | None:
        """A store beyond the device, with no volume, that lost all it had when it was stopped."""
        writes = self._recording.writes.acknowledged
        for fault in self.faults:
            stopped = self._reach.of(fault.spec) if fault.spec.stops_processes else frozenset[str]()
            for name in sorted(stopped & self._reach.witnesses - self._reach.entries):
                service = self.condition.services[self.condition.services_named(name)[0]]
                if self._reach.site_of[name] == DEVICE or service.volumes:
                    continue
                # What another fault held up may have arrived after the restart.
                earliest = min(other.start for other in self.faults)
                before = writes[writes["acknowledged"] < earliest - _SURELY_STORED]
                if len(lost(before)) == len(before) or self._lost_from_the_first(writes):
                    return name
        return None

    @staticmethod
    def _lost_from_the_first(writes: Table) -> bool:
        """Where writes go in batches, all of those up to some moment are gone, and no later one."""
        kept = writes["at"][writes["count"] > 0]
        return bool(lost(writes)["at"].max(initial=-math.inf) < kept.min(initial=math.inf))


def _met(requests: Table, start: float, end: float) -> NDArray[np.bool_]:
    return np.asarray((requests["at"] < end) & (requests["at"] + requests["latency"] >= start))
