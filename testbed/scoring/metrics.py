"""The metrics that follow from a set of requests: rates, quality and latency."""

import math

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.measure import Measure
from testbed.scoring.outcomes import OUTCOMES, Outcome
from testbed.scoring.recording import Table

NO_REQUESTS = Measure(reason="no request was scheduled")
NO_FALLBACK_RULE = Measure(reason="the load has no `fallback` rule")
_PERCENTILES = {"latency_p50": 50, "latency_p95": 95, "latency_p99": 99, "latency_max": 100}


def count_outcomes(requests: Table) -> dict[str, int]:
    counts = np.bincount(requests["outcome"], minlength=len(OUTCOMES))
    return dict(zip(OUTCOMES, counts.tolist(), strict=True))


def rates(requests: Table, has_fallback_rule: bool) -> dict[str, Measure]:
    counts = count_outcomes(requests)
    shares = {
        "success_rate": counts["ok"] + counts["fallback"],
        "reply_rate": counts["ok"] + counts["fallback"] + counts["wrong"],
        **{f"{name}_rate": count for name, count in counts.items() if name != "ok"},
        "silent_failure_rate": int(np.sum((requests["outcome"] == Outcome.WRONG) & ~requests["marked"])),
    }
    total = len(requests)
    measures = {name: Measure(count / total) if total else NO_REQUESTS for name, count in shares.items()}
    return measures if has_fallback_rule else measures | {"fallback_rate": NO_FALLBACK_RULE}


def latencies(requests: Table) -> dict[str, Measure]:
    outcome = requests["outcome"]
    counted = (outcome != Outcome.DECLINED) & (outcome != Outcome.ERROR)
    if not counted.any():
        reason = "no request was answered or timed out" if len(requests) else NO_REQUESTS.reason
        return dict.fromkeys(_PERCENTILES, Measure(reason=reason))
    return percentiles(_PERCENTILES, requests["latency"][counted], outcome[counted] == Outcome.TIMEOUT)


def percentiles(
    percents: dict[str, int], times: NDArray[np.float64], cut_short: NDArray[np.bool_]
) -> dict[str, Measure]:
    """By nearest rank, so each is a time that some request really had."""
    least, most = np.sort(times), np.sort(np.where(cut_short, np.inf, times))
    measures = {}
    for name, percent in percents.items():
        rank = math.ceil(len(least) * percent / 100) - 1
        value = float(least[rank])
        is_exact = most[rank] == value
        measures[name] = (
            Measure(value) if is_exact else Measure(value, value, "timeouts count at the deadline")
        )
    return measures


def quality(requests: Table, has_reference: bool) -> dict[str, Measure]:
    labelled = ~np.isnan(requests["score"])
    paired = labelled & ~np.isnan(requests["reference"])
    if labelled.any():
        mean = Measure(float(requests["score"][labelled].mean()))
    else:
        mean = Measure(reason="no row has an `expected` answer") if len(requests) else NO_REQUESTS

    if not has_reference:
        retention = Measure(reason="the run has no reference condition")
    elif mean.value is None:
        retention = mean
    elif not paired.any():
        retention = Measure(reason="the reference played none of these rows")
    elif (possible := requests["reference"][paired].sum()) == 0:
        retention = Measure(reason="the reference scored 0 on these rows")
    else:
        retention = Measure(round(float(requests["score"][paired].sum() / possible), 12))
    return {"quality": mean, "quality_retention": retention, "wer": _word_error_rate(requests)}


def _word_error_rate(requests: Table) -> Measure:
    if not (words := int(requests["words"].sum())):
        return Measure(reason="no transcript was scored by `wer` or `cer`") if len(requests) else NO_REQUESTS
    return Measure(int(requests["errors"].sum()) / words)
