"""The numbers of each step and turn of a load."""

import numpy as np

from testbed.scoring.metrics.latency import latency_p50, latency_p95
from testbed.scoring.metrics.streams import ttft_p50
from testbed.scoring.recording.requests import count_outcomes
from testbed.scoring.recording.tables import Table
from testbed.scoring.result import StepResult
from testbed.spec.load import Load

STEP_METRICS = {"latency_p50": latency_p50, "latency_p95": latency_p95, "ttft_p50": ttft_p50}


def step_results(load: Load, steps: Table) -> list[StepResult]:
    places = np.unique(steps["place"]).tolist()
    return [_result(load.step_name(place), steps[steps["place"] == place]) for place in places]


def _result(name: str, played: Table) -> StepResult:
    measures = {metric: measure.over(played) for metric, measure in STEP_METRICS.items()}
    return StepResult(
        name=name,
        requests=len(played),
        outcomes=count_outcomes(played),
        metrics={metric: m.value for metric, m in measures.items()},
        at_least={metric: m.at_least for metric, m in measures.items() if m.at_least is not None},
        unmeasured={metric: m.reason or "" for metric, m in measures.items() if m.value is None},
    )
