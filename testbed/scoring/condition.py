"""Puts together the numbers of one condition: the whole run, each fault, and each site."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring import groups
from testbed.scoring.board_times import BoardRanges
from testbed.scoring.metrics import measure
from testbed.scoring.metrics.recovery import after
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.requests import count_outcomes
from testbed.scoring.result import ConditionResult, FaultResult, LoadResult, Scores, Slice
from testbed.scoring.site_result import site_result
from testbed.scoring.step_result import step_results
from testbed.scoring.windows import by_name, span_of
from testbed.spec.metrics import METRICS

STRIP_SLICES = 60
_OF_REQUESTS = [name for name, metric in METRICS.items() if metric.is_of_requests]
_AFTER_A_FAULT = [name for name, metric in METRICS.items() if not metric.is_only_during]


def score_condition(whole: Stretch, recording: Recording) -> ConditionResult:
    """`whole` may lack the recording's bursts, which are then measured apart."""
    condition, named = recording.condition, by_name(recording.condition.faults)
    ranges = BoardRanges(recording)
    counted, with_bursts = by_name(whole.faults), Stretch.whole(recording, whole.reference)
    around = {name: whole if name in counted else with_bursts for name in named}

    def scores(stretch: Stretch, metrics: Iterable[str] = METRICS) -> Scores:
        found = _scores(stretch, metrics)
        found.board_ranges = ranges.of({n: v for n, v in found.metrics.items() if n not in found.at_least})
        return found

    by_field = {
        field: {
            value: scores(replace(whole, requests=requests), _OF_REQUESTS)
            for value, requests in groups.split(recording, field)
        }
        for field in recording.subgroups.fields
    }
    return ConditionResult(
        **dict(scores(whole)),
        status=recording.timeline.status,
        detail=recording.timeline.detail,
        duration=condition.duration,
        emulated=recording.sites.emulated,
        faults=[_fault(recording, f, scores(around[f.name].during([f]))) for f in condition.faults],
        during={name: scores(around[name].during(faults)) for name, faults in named.items()},
        after={name: scores(after(around[name], faults), _AFTER_A_FAULT) for name, faults in named.items()},
        sites={name: site_result(whole, name) for name in condition.sites},
        loads=_loads(recording),
        strip=_strip(recording),
        groups=by_field,
        unplayed={
            f: names for f, played in by_field.items() if (names := groups.unplayed(recording, f, played))
        },
        worst_group=groups.worst_group(by_field),
    )


def _scores(stretch: Stretch, metrics: Iterable[str]) -> Scores:
    requests, measures = stretch.requests, measure(stretch, metrics)
    labelled = ~np.isnan(requests["score"])
    succeeded = requests["outcome"] <= Outcome.FALLBACK
    return Scores(
        checked=int(np.sum(labelled & (succeeded | (requests["outcome"] == Outcome.WRONG)))),
        unchecked=int(np.sum(succeeded & ~labelled)),
        requests=len(requests),
        outcomes=count_outcomes(requests),
        metrics={name: m.value for name, m in measures.items()},
        at_least={name: m.at_least for name, m in measures.items() if m.at_least is not None},
        at_most={name: m.at_most for name, m in measures.items() if m.at_most is not None},
        unmeasured={name: m.reason or "" for name, m in measures.items() if m.value is None},
        intervals={name: m.interval for name, m in measures.items() if m.interval is not None}
        | {name: (m.low, m.value) for name, m in measures.items() if m.low is not None},
    )


def _fault(recording: Recording, fault: Fault, scores: Scores) -> FaultResult:
    ended = recording.timeline.faults.get((fault.id, "end"))
    touched = ended.get("touched", {}) if ended else {}
    return FaultResult(
        **dict(scores),
        name=fault.name,
        fault=fault.spec.fault,
        start=fault.start,
        end=fault.end,
        generated=fault.generated,
        touched=touched,
        met_traffic=(any(touched.values()) if touched else scores.requests > 0)
        and not _hits_a_bystander(recording, fault),
    )


def _hits_a_bystander(recording: Recording, fault: Fault) -> bool:
    """Whether it is aimed at a service that no load asks, and that made and got no call."""
    condition = recording.condition
    if fault.spec.target_kind != "service" or not fault.spec.stops_processes:
        return False
    if any(load.locustfile for load in condition.loads):  # What it asks is not known.
        return False
    used = {name for load in condition.loads for url in load.urls() for name in condition.services_at(url)}
    used |= {name for caused in recording.calls.edges for name in (caused.edge.caller, caused.edge.service)}
    return used.isdisjoint(condition.services_named(fault.spec.target))


def _loads(recording: Recording) -> dict[str, LoadResult]:
    requests = recording.requests.table
    labelled = set(np.unique(requests["load"][~np.isnan(requests["score"])]).tolist())
    return {
        load.name: LoadResult(
            score=PurePath(load.score).name if index in labelled else None,
            correct=recording.requests.correct[load.name] if index in labelled else None,
            deadline=load.deadline,
            against=load.against,
            perturbations=[spec.summary for spec in load.perturb],
            steps=step_results(load, recording.requests.steps[load.name]),
        )
        for index, load in enumerate(recording.condition.loads)
    }


def _strip(recording: Recording) -> list[Slice]:
    condition = recording.condition
    edges = [round(condition.duration * i / STRIP_SLICES, 9) for i in range(STRIP_SLICES)]
    return [
        Slice(
            start=start,
            outcomes=count_outcomes(recording.requests.between(start, end)),
            faults=sorted({f.name for f in condition.faults if f.start < end and start < span_of(f)[1]}),
        )
        for start, end in zip(edges, [*edges[1:], math.inf], strict=True)
    ]
