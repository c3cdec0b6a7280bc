"""How long whole replies took."""

import numpy as np

from testbed.scoring.measure import NO_REQUESTS, Measure
from testbed.scoring.metrics.per_request import Percentile, Waits
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.tables import Table


def _waits(requests: Table) -> Waits:
    outcome = requests["outcome"]
    is_refused = (outcome == Outcome.DECLINED) | (outcome == Outcome.ERROR)
    waited = np.round(requests["latency"] - requests["paused"], 9)
    return Waits(np.where(is_refused, np.nan, waited), outcome == Outcome.TIMEOUT)


def _none_waited(requests: Table) -> Measure:
    return Measure(reason="no request was answered or timed out") if len(requests) else NO_REQUESTS


latency_p50 = Percentile(_waits, 50, _none_waited)
latency_p95 = Percentile(_waits, 95, _none_waited)
latency_p99 = Percentile(_waits, 99, _none_waited)
latency_max = Percentile(_waits, 100, _none_waited)
