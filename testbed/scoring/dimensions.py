"""The five dimensions of suitability, each from 0 to 1, with the arithmetic that gave it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from testbed.scoring.result import ConditionResult, Scores
from testbed.spec.quantities import format_duration, format_share, format_size
from testbed.spec.topology import DEVICE


class Targets(NamedTuple):
    wait: float  # Seconds.
    data: float  # Bytes a request.


class Reading(NamedTuple):
    value: float | None
    working: str  # Or why there is no value.


class Rule(NamedTuple):
    formula: str  # `{wait}` and `{data}` are the application's targets.
    read: Callable[[ConditionResult, Targets], Reading]


_NO_FAULT = Reading(None, "no fault met any traffic")


def _quality(condition: ConditionResult, _: Targets) -> Reading:
    quality = condition.metrics["quality"]
    if quality is None:
        return Reading(None, condition.unmeasured["quality"])
    return Reading(quality, f"a mean task score of {format_share(quality)}")


class _Tally(NamedTuple):
    requests: int
    outcomes: Counter[str]
    silent: int

    @classmethod
    def of(cls, stretches: Sequence[Scores]) -> Self:
        outcomes = sum((Counter(scores.outcomes) for scores in stretches), Counter[str]())
        return cls(outcomes.total(), outcomes, sum(map(silent_failures, stretches)))


def _in_worst_fault(condition: ConditionResult, read: Callable[[_Tally], tuple[float, str]]) -> Reading:
    """The worst, since a long harmless fault would otherwise dilute a short fatal one."""
    readings = []
    for name, pooled in condition.during.items():
        occurrences = [fault for fault in condition.faults if fault.name == name and fault.requests]
        met = [fault for fault in occurrences if fault.met_traffic]
        # An occurrence that met no traffic can lower the score, as when a breaker was open, but not raise it.
        tallies = [_Tally.of([pooled])] + [_Tally.of(met)] * (len(met) < len(occurrences))
        readings += [(*read(tally), name) for tally in tallies if met]
    if not readings:
        return _NO_FAULT
    value, working, name = min(readings, key=lambda reading: reading[0])
    return Reading(value, f"{working} during {name}")


def _resilience(condition: ConditionResult, _: Targets) -> Reading:
    def read(tally: _Tally) -> tuple[float, str]:
        right = tally.outcomes["ok"] + tally.outcomes["fallback"]
        return right / tally.requests, f"{right} ÷ {tally.requests}"

    return _in_worst_fault(condition, read)


def silent_failures(scores: Scores) -> int:
    return round((scores.metrics["silent_failure_rate"] or 0) * scores.requests)


def _failure_handling(condition: ConditionResult, _: Targets) -> Reading:
    def read(tally: _Tally) -> tuple[float, str]:
        requests, outcomes, silent = tally
        bad, poor = outcomes["timeout"] + silent, outcomes["error"] + outcomes["wrong"] - silent
        return 1 - (bad + poor / 2) / requests, f"1 − ({bad} + ½ × {poor}) ÷ {requests}"

    if lost := condition.metrics.get("lost_writes") or condition.at_least.get("lost_writes"):
        return Reading(0, f"acknowledged writes were lost: {lost:.0f}")
    return _in_worst_fault(condition, read)


def _responsiveness(condition: ConditionResult, targets: Targets) -> Reading:
    if condition.emulated:
        return Reading(None, "timing under qemu is not the device's")
    if condition.metrics["latency_p95"] is None:
        return Reading(0, "no request was answered")
    if "latency_p95" in condition.at_least:
        return Reading(0, "the 95th percentile is a timeout")
    metric = "latency_p95" if condition.metrics.get("ttft_p95") is None else "ttft_p95"
    wait = condition.metrics[metric] or 0
    working = f"{format_duration(targets.wait)} ÷ {format_duration(wait)} ({metric})"
    return Reading(targets.wait / max(wait, targets.wait), working)


def _footprint(condition: ConditionResult, targets: Targets) -> Reading:
    parts = [part for part in (_spare_memory(condition), _data(condition, targets)) if part is not None]
    if not parts:
        return Reading(None, "neither the device's spare memory nor the uplink's data was measured")
    working = " and ".join(text for _, text in parts)
    return Reading(sum(v for v, _ in parts) / len(parts), working + " alone" * (len(parts) == 1))


def _spare_memory(condition: ConditionResult) -> tuple[float, str] | None:
    limits = [s.memory - s.reserved for s in condition.sites.values() if s.group == DEVICE and s.memory]
    peak = condition.metrics["peak_memory"]
    if not limits or peak is None or condition.emulated:
        return None
    if condition.metrics["oom_kills"]:
        return 0, "0 for an OOM kill"
    return max(0, 1 - peak / min(limits)), f"1 − {format_size(peak)} ÷ {format_size(min(limits))}"


def _data(condition: ConditionResult, targets: Targets) -> tuple[float, str] | None:
    data = condition.metrics["bytes_per_request"]
    if data is None:
        return None
    return targets.data / max(data, targets.data), f"{format_size(targets.data)} ÷ {format_size(data)}"


RULES = {
    "quality": Rule("mean task score, with 0 for no answer", _quality),
    "resilience": Rule("successes ÷ requests, in the worst fault", _resilience),
    "failure_handling": Rule(
        "1 − (timeouts + unmarked wrong answers + ½ errors + ½ marked wrong answers) ÷ requests,"
        " in the worst fault; 0 if a write was lost",
        _failure_handling,
    ),
    "responsiveness": Rule(
        "{wait} ÷ 95th-percentile wait, at most 1; 0 if that is a timeout", _responsiveness
    ),
    "footprint": Rule("mean of spare memory and {data} ÷ data per request (at most 1)", _footprint),
}
