"""Holds a condition's numbers to its gates."""

from testbed.scoring.remark import some_of
from testbed.scoring.result import ConditionResult, GateResult, Scores, Verdict
from testbed.spec.gates import OPERATORS, Gate
from testbed.spec.metrics import METRICS
from testbed.spec.quantities import format_duration

_UNFINISHED = {"start_failed": "the system did not start", "not_run": "the condition never ran"}
_SEVERITY = {"pass": 0, "inconclusive": 1, "fail": 2}
_MOVED_BY_SLOWNESS = ("timeout", "fallback", "declined", "error")


def judge_gate(gate: Gate, name: str, condition: ConditionResult) -> GateResult:
    if gate.for_each is None:
        return _judge(gate, name, condition, condition.within(gate.during, gate.after))
    results = [
        _judge(gate, name, condition, scores).model_copy(update={"group": f"{gate.for_each}={value}"})
        for value, scores in condition.groups.get(gate.for_each, {}).items()
    ]
    if not results:
        return _unjudged(gate, name, condition, f"no request had the field `{gate.for_each}`")
    worst = max(results, key=lambda result: (_SEVERITY[result.verdict], _excess(gate, result)))
    if worst.verdict != "pass" or not (unplayed := condition.unplayed.get(gate.for_each)):
        return worst
    why = f"no request was played for {some_of(unplayed)}; raise the rate or the duration"
    return _unjudged(gate, name, condition, why).model_copy(
        update={"group": f"{gate.for_each}={unplayed[0]}"}
    )


def _unjudged(gate: Gate, name: str, condition: ConditionResult, why: str) -> GateResult:
    nothing = Scores(
        requests=0, outcomes={}, metrics={gate.metric: None}, at_least={}, unmeasured={gate.metric: why}
    )
    return _judge(gate, name, condition, nothing)


def _excess(gate: Gate, result: GateResult) -> float:
    """How far a result lies on the wrong side of its gate."""
    over = (result.value or result.at_least or 0) - gate.value
    return abs(over) if gate.op == "==" else over if gate.op.startswith("<") else -over


def _judge(gate: Gate, name: str, condition: ConditionResult, scores: Scores) -> GateResult:
    value, at_least = scores.metrics[gate.metric], scores.at_least.get(gate.metric)
    at_most = scores.at_most.get(gate.metric)
    verdict = compare(gate, value, at_least) if at_most is None else _between(gate, at_least or 0, at_most)
    reason = scores.unmeasured.get(gate.metric)
    if reason is None and at_least is not None:
        reason = "requests timed out, so only a lower bound is known"
    if METRICS[gate.metric].timed_from and gate.metric in scores.intervals:
        low = scores.intervals[gate.metric][0]
        if compare(gate, low, None) != verdict:
            verdict, reason = "inconclusive", f"it may be as short as {format_duration(low)}"
    is_blind = gate.metric == "silent_failure_rate" and scores.unchecked and not scores.checked
    if is_blind and verdict == "pass" and not gate.op.startswith(">"):
        verdict, reason = "inconclusive", "no answer was checked, as the rows have no `expected`"
    if condition.status != "complete":
        verdict, reason = "inconclusive", _UNFINISHED.get(condition.status, "the condition did not finish")
    elif condition.emulated and verdict != "inconclusive" and rests_on_timing(gate, verdict, scores):
        verdict, reason = "inconclusive", "it rests on timing under emulation, which is not the device's"
    return GateResult(
        condition=name,
        text=gate.text,
        metric=gate.metric,
        during=gate.during,
        after=gate.after,
        verdict=verdict,
        value=value,
        at_least=at_least,
        at_most=at_most,
        reason=reason,
    )


def compare(gate: Gate, value: float | None, at_least: float | None) -> Verdict:
    """Passes or fails only where every value that the metric may really have gives the same answer."""
    if at_least is None:
        if value is None:
            return "inconclusive"
        return "pass" if OPERATORS[gate.op](round(value, 9), round(gate.value, 9)) else "fail"
    # A timeout, which has a value, took longer than its deadline. An event never seen may have been just due.
    is_beyond = at_least > gate.value or (value is not None and at_least == gate.value)
    if not is_beyond:
        return "inconclusive"
    if gate.op not in (">", ">="):
        return "fail"
    return "inconclusive" if value is None else "pass"


def _between(gate: Gate, low: float, high: float) -> Verdict:
    verdicts = {compare(gate, value, None) for value in (low, high, min(max(gate.value, low), high))}
    return verdicts.pop() if len(verdicts) == 1 else "inconclusive"


def rests_on_timing(gate: Gate, verdict: Verdict, scores: Scores) -> bool:
    """Slowness may also cause timeouts, in the load or inside the system, that spoil a rate."""
    metric = METRICS[gate.metric]
    may_be_slowness = any(scores.outcomes[outcome] for outcome in _MOVED_BY_SLOWNESS)
    return metric.is_timing or (metric.unit == "share" and verdict == "fail" and may_be_slowness)
