"""Warns where a gate's verdict rests on too few requests."""

import math
from bisect import bisect_left

from testbed.plan import Plan
from testbed.scoring.intervals import TAIL, Interval, wilson
from testbed.scoring.remark import Remark
from testbed.scoring.result import GateResult, Result, Scores
from testbed.spec.gates import Gate
from testbed.spec.metrics import METRICS
from testbed.spec.quantities import format_duration, format_share

KIND = "few_samples"
# No number of requests proves a rate of exactly 0% or 100%, so coming this close settles it.
_CLOSE_ENOUGH = 0.01
_MOST_ADVISED = 100_000


def sample_warnings(result: Result, plan: Plan) -> list[Remark]:
    return [
        Remark(kind=KIND, text=text, condition=gate.condition)
        for gate in result.gates
        if (text := sample_warning(gate, result, plan))
    ]


def gate_scores(gate: GateResult, result: Result) -> Scores:
    """The stretch or subgroup by which a gate was judged."""
    condition = result.conditions[gate.condition]
    scores = condition.within(gate.during, gate.after)
    groups = {f"{field}={value}": s for field, of in condition.groups.items() for value, s in of.items()}
    return groups.get(gate.group or "", scores)


def planned_gate(judged: GateResult, plan: Plan) -> Gate:
    return next(gate for gate in plan.conditions[judged.condition].gates if gate.text == judged.text)


def sample_warning(judged: GateResult, result: Result, plan: Plan) -> str | None:
    """Says so if the gate's bound lies inside its metric's interval, so that chance may have decided it."""
    gate, scores = planned_gate(judged, plan), gate_scores(judged, result)
    interval = scores.intervals.get(gate.metric)
    if judged.verdict == "inconclusive" or judged.value is None or interval is None:
        return None
    if not METRICS[gate.metric].is_of_requests:  # Its interval is no matter of chance.
        return None
    is_share = METRICS[gate.metric].unit == "share"
    if _is_settled(interval, gate.value, is_share):
        return None
    show = format_share if is_share else format_duration
    low, high = interval
    span = f"from {show(low)} to {show(high)}" if high is not None else f"from {show(low)} up"
    requests = "1 request is" if scores.requests == 1 else f"{scores.requests} requests are"
    return (
        f"{requests} too few to settle `{gate.text}`: the true value may be anywhere {span}"
        f"{_advice(gate, judged.value, scores.requests, is_share)}"
    )


def _is_settled(interval: Interval, bound: float, is_share: bool) -> bool:
    low, high = interval[0], math.inf if interval[1] is None else interval[1]
    if is_share and bound in (0, 1) and high - low <= _CLOSE_ENOUGH:
        return True
    return not low <= bound <= high


def _advice(gate: Gate, value: float, requests: int, is_share: bool) -> str:
    if is_share:
        counts = range(1, _MOST_ADVISED + 2)
        needed = 1 + bisect_left(counts, True, key=lambda n: _is_settled(wilson(value, n), gate.value, True))
        if needed > _MOST_ADVISED:
            return "; the value is too near the bound for more requests to help"
        return f"; at this rate about {needed} would settle it" if needed > requests else ""
    # The slowest request is an upper end only once it is unlikely that all fell below the percentile.
    needed = math.ceil(math.log(TAIL) / math.log(int(gate.metric.rpartition("_p")[2]) / 100))
    return f"; that percentile takes at least {needed}" if needed > requests else ""
