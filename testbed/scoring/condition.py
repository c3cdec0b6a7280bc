"""Puts together the numbers of one condition: the whole run, each fault, and each site."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring import groups, metrics, resources
from testbed.scoring.energy import energy_per_request
from testbed.scoring.failures import failure_metrics
from testbed.scoring.intervals import intervals
from testbed.scoring.measure import Measure
from testbed.scoring.outcomes import Outcome
from testbed.scoring.reactions import Reactions
from testbed.scoring.recording import Recording, Table
from testbed.scoring.result import ConditionResult, FaultResult, LoadResult, Scores, Slice
from testbed.scoring.streams import stream_metrics
from testbed.scoring.windows import Window, span_of
from testbed.spec.metrics import METRICS

STRIP_SLICES = 60


def score_condition(recording: Recording, reactions: Reactions, has_reference: bool) -> ConditionResult:
    condition = recording.condition

    def scores(faults: Sequence[Fault], window: Window | None = None) -> Scores:
        return _scores(recording, reactions, faults, window or Window(condition, faults), has_reference)

    by_name = defaultdict(list)
    for fault in condition.faults:
        by_name[fault.name].append(fault)
    by_field = {
        field: {
            value: _as_scores(requests, _request_metrics(requests, reactions, has_reference))
            for value, requests in groups.split(recording, field)
        }
        for field in recording.membership.fields
    }
    return ConditionResult(
        **dict(scores(condition.faults, Window.whole_run(condition))),
        status=recording.status,
        detail=recording.detail,
        duration=condition.duration,
        emulated=recording.emulated,
        faults=[_fault(recording, fault, scores([fault])) for fault in condition.faults],
        during={name: scores(faults) for name, faults in by_name.items()},
        sites={name: resources.site_result(recording, name) for name in condition.sites},
        loads=_loads(recording),
        strip=_strip(recording),
        groups=by_field,
        unplayed={
            f: names for f, played in by_field.items() if (names := groups.unplayed(recording, f, played))
        },
        worst_group=groups.worst_group(by_field),
    )


def _scores(
    recording: Recording,
    reactions: Reactions,
    faults: Sequence[Fault],
    window: Window,
    has_reference: bool,
) -> Scores:
    requests = recording.requests
    if len(positions := window.positions(recording.at, requests["site"])) < len(requests):
        requests = requests.take(positions)
    found = {
        **_request_metrics(requests, reactions, has_reference),
        "time_to_fallback": reactions.time_to_fallback(faults),
        "recovery_time": reactions.recovery_time(faults),
        **resources.device_metrics(recording, window),
        "bytes_per_request": resources.bytes_per_request(recording, window, len(requests)),
        "energy_per_request": energy_per_request(recording, window, len(requests)),
        **failure_metrics(recording, faults, window),
    }
    return _as_scores(requests, found)


def _request_metrics(requests: Table, reactions: Reactions, has_reference: bool) -> dict[str, Measure]:
    return {
        **metrics.rates(requests, reactions.has_fallback_rule),
        **metrics.quality(requests, has_reference),
        **metrics.latencies(requests),
        **stream_metrics(requests),
    }


def _as_scores(requests: Table, found: dict[str, Measure]) -> Scores:
    measures = {name: found[name] for name in METRICS if name in found}
    labelled = ~np.isnan(requests["score"])
    succeeded = requests["outcome"] <= Outcome.FALLBACK
    return Scores(
        checked=int(np.sum(labelled & (succeeded | (requests["outcome"] == Outcome.WRONG)))),
        unchecked=int(np.sum(succeeded & ~labelled)),
        requests=len(requests),
        outcomes=metrics.count_outcomes(requests),
        metrics={name: m.value for name, m in measures.items()},
        at_least={name: m.at_least for name, m in measures.items() if m.at_least is not None},
        unmeasured={name: m.reason or "" for name, m in measures.items() if m.value is None},
        intervals={
            name: ends for name, ends in intervals(requests).items() if measures[name].value is not None
        }
        | {name: (m.low, m.value) for name, m in measures.items() if m.low is not None},
    )


def _fault(recording: Recording, fault: Fault, scores: Scores) -> FaultResult:
    ended = recording.faults.get((fault.id, "end"))
    return FaultResult(
        **dict(scores),
        name=fault.name,
        fault=fault.spec.fault,
        start=fault.start,
        end=fault.end,
        generated=fault.generated,
        touched=ended.get("touched", {}) if ended else {},
    )


def _loads(recording: Recording) -> dict[str, LoadResult]:
    requests = recording.requests
    labelled = set(np.unique(requests["load"][~np.isnan(requests["score"])]).tolist())
    return {
        load.name: LoadResult(
            score=PurePath(load.score).name if index in labelled else None,
            correct=recording.judges[load.name].correct if index in labelled else None,
            deadline=load.deadline,
            against=load.against,
            perturbations=[spec.summary for spec in load.perturb],
        )
        for index, load in enumerate(recording.condition.loads)
    }


def _strip(recording: Recording) -> list[Slice]:
    condition = recording.condition
    edges = [round(condition.duration * i / STRIP_SLICES, 9) for i in range(STRIP_SLICES)]
    return [
        Slice(
            start=start,
            outcomes=metrics.count_outcomes(recording.between(start, end)),
            faults=sorted({f.name for f in condition.faults if f.start < end and start < span_of(f)[1]}),
        )
        for start, end in zip(edges, [*edges[1:], math.inf], strict=True)
    ]
