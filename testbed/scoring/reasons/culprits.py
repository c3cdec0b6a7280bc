"""Which requests count against a gate, and which part of each."""

from typing import NamedTuple

import numpy as np

from testbed.scoring.journeys.journeys import Journey
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.outcomes import OUTCOMES, Outcome
from testbed.scoring.recording.calls.edges import Flags, Positions
from testbed.scoring.recording.requests import fell_back
from testbed.scoring.recording.tables import Table, Times
from testbed.scoring.result import GateResult
from testbed.scoring.spans import Span, during, merged
from testbed.scoring.windows import span_of
from testbed.spec.gates import OPERATORS, Gate
from testbed.spec.metrics import METRICS

_CLEARLY_QUICKER = 0.7  # Otherwise what sets the slow apart is only jitter, and not where their time went.
_HELD_UP = 2  # Times the usual wait.


class Culprits(NamedTuple):
    positions: Positions  # In the recording's table.
    noun: str
    sound: Positions  # Requests that went well, to set them against.
    part: str = "whole"  # Or "before" or "after" the first token.
    are_slow: bool = False  # It is their time that counts, however they ended.

    def span_of(self, journey: Journey) -> Span:
        if self.part == "whole" or (first := journey.first_token) is None:
            return journey.start, journey.end
        return (journey.start, first) if self.part == "before" else (first, journey.end)


def culprits_of(judged: GateResult, gate: Gate, stretch: Stretch) -> Culprits | None:
    """None for a gate that asks for more of what is bad, such as a least latency."""
    table, metric = stretch.recording.requests.table, METRICS[gate.metric]
    inside = np.isin(table["line"], stretch.requests["line"])
    is_ok, waits = table["outcome"] == Outcome.OK, table["latency"] - table["paused"]
    if metric.timed_from:
        return _around_faults(judged, stretch, waits)
    if metric.is_timing:
        values, part = _timed(gate.metric, table, waits)
        if gate.op[0] != (">" if metric.is_pace else "<"):
            return None
        is_beyond = ~np.isnan(values) & ~OPERATORS[gate.op](values, gate.value)  # type: ignore[arg-type]
        is_beyond |= ~np.isnan(values) & (table["outcome"] == Outcome.TIMEOUT) & (values >= waits)
        slow, times = (
            np.flatnonzero(inside & is_beyond),
            1 / np.maximum(values, 1e-9) if metric.is_pace else values,
        )
        is_quick = times <= _CLEARLY_QUICKER * (np.median(times[slow]) if len(slow) else 0)
        return Culprits(slow, "slow", np.flatnonzero(is_ok & is_quick & ~is_beyond), part, are_slow=True)
    found = _by_outcome(gate, table)
    return found and _failed(inside & found[0], found[1], table, waits)


def _failed(chosen: Flags, noun: str, table: Table, waits: Times) -> Culprits:
    is_sound = (table["outcome"] == Outcome.OK) & ~chosen
    if (timed_out := chosen & (table["outcome"] == Outcome.TIMEOUT)).any():
        is_sound &= waits <= _CLEARLY_QUICKER * np.median(waits[timed_out])
    return Culprits(np.flatnonzero(chosen), noun, np.flatnonzero(is_sound))


def _timed(metric: str, table: Table, waits: Times) -> tuple[Times, str]:
    """Each request's own value, or NaN."""
    outcomes, ttft = table["outcome"], table["ttft"]
    timed_out = outcomes == Outcome.TIMEOUT
    if metric.startswith("latency"):
        return np.where(np.isin(outcomes, (Outcome.DECLINED, Outcome.ERROR)), np.nan, waits), "whole"
    if metric.startswith("ttft"):
        return np.where(table["streamed"] & timed_out & np.isnan(ttft), waits, ttft), "before"
    if metric == "stall_max":
        return np.where(np.isnan(ttft), np.nan, table["stall"]), "after"
    streamed_for = np.where(timed_out, waits - ttft, table["streamed_for"])
    is_paced = (streamed_for > 0) & ~table["at_once"]
    return table["later_tokens"] / np.where(is_paced, streamed_for, np.nan), "after"


def _by_outcome(gate: Gate, table: Table) -> tuple[Flags, str] | None:
    outcomes, name, wants_more = table["outcome"], gate.metric.removesuffix("_rate"), gate.op[0] == ">"
    has_failed = outcomes > Outcome.FALLBACK
    if name == "fallback":
        return (has_failed & ~fell_back(table), "failed") if wants_more else (fell_back(table), "fallback")
    if (METRICS[gate.metric].better == "more") != wants_more and gate.op != "==":
        return None
    if name in OUTCOMES:
        return outcomes == OUTCOMES.index(name), "declined" if name == "declined" else "failed"
    if name == "silent_failure":
        return (outcomes == Outcome.WRONG) & ~fell_back(table), "failed"
    if name == "reply":
        return has_failed & (outcomes != Outcome.WRONG), "failed"
    if name == "quality_retention":
        return table["score"] < table["reference"], "worse"
    if name in ("quality", "wer"):
        return (table["errors"] > 0 if name == "wer" else table["score"] < 1), "imperfect"
    return has_failed, "failed"


def _around_faults(judged: GateResult, stretch: Stretch, waits: Times) -> Culprits:
    """Those that were waiting, or failed, from a fault's edge until the time that was measured."""
    table, took = stretch.recording.requests.table, judged.value or judged.at_least or 0
    is_ok = table["outcome"] == Outcome.OK
    is_troubled = ~is_ok | (waits > _HELD_UP * (np.median(waits[is_ok]) if is_ok.any() else np.inf))
    active = merged([span_of(fault) for fault in stretch.recording.condition.faults])
    if METRICS[judged.metric].timed_from == "start":
        spans = [(fault.start, min(span_of(fault)[1], fault.start + took)) for fault in stretch.faults]
        chosen, noun = during(table["at"], merged(spans)), "unserved"
    else:
        spans = [(fault.end, fault.end + took) for fault in stretch.faults if fault.end is not None]
        chosen, noun = during(table["at"], merged(spans)) & ~during(table["at"], active), "unrecovered"
    found = _failed(chosen & is_troubled, noun, table, waits)
    return found._replace(sound=found.sound[~is_troubled[found.sound]])
