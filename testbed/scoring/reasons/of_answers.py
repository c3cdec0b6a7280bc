"""Reasons for requests in which nothing was seen to fail, but whose answers would not do."""

import numpy as np

from testbed.scoring.journeys.journeys import Journeys
from testbed.scoring.outcomes import Outcome
from testbed.scoring.reasons.blame import Blame
from testbed.scoring.reasons.phrases import under, unknown
from testbed.scoring.reasons.strain import fault_over
from testbed.scoring.result import Reason

_MOSTLY = 0.7
_FATES = {
    Outcome.FALLBACK: "a fallback answered",
    Outcome.DECLINED: "the reply declined to answer",
    Outcome.ERROR: "the reply had an error in it",
}


def of_answers(journeys: Journeys, blames: list[Blame]) -> Reason:
    recording, outcome = journeys.recording, blames[0].journey.outcome
    condition, fate = recording.condition, _FATES.get(outcome, "the answers were not right")
    if outcome == Outcome.TIMEOUT:
        return unknown("no part of them took longer than it usually does")
    rows = recording.requests.table[[blame.journey.position for blame in blames]]
    # Wrong answers that are as wrong with no limits or faults are none of their doing.
    if outcome not in _FATES and np.mean(rows["reference"] <= rows["score"]) >= _MOSTLY:
        text = f"{fate}, and the reference's to the same rows were no better: no limit or fault is why"
        return Reason(kind="wrong_answers", text=text)
    for fault in {
        fault.name: fault for fault in condition.faults if fault.spec.target_kind == "service"
    }.values():
        copies = condition.services_named(fault.spec.target)
        met = [
            [(v.start, v.end) for _, v in blame.journey.visits() if v.service in copies] for blame in blames
        ]
        same = [other for other in condition.faults if other.name == fault.name]
        if sum(bool(spans and fault_over(same, spans[-1:])) for spans in met) >= _MOSTLY * len(blames):
            service = condition.copies.get(copies[0], copies[0])
            text = f"{fate} after a call to {service}, which was{under(fault)[1:]}"
            return Reason(kind="service_error", text=text, service=service, fault=fault.name)
    if rows["injected"].mean() >= _MOSTLY:
        return Reason(kind="wrong_answers", text="the replies were a page that a fault had made up")
    load = condition.loads[np.bincount(rows["load"]).argmax()]
    is_better_there = np.mean(rows["reference"] > rows["score"]) >= _MOSTLY
    if outcome not in _FATES and load.perturb and is_better_there and not condition.faults:
        how = ", ".join(spec.summary for spec in load.perturb)
        text = f"{fate} on perturbed input ({how}), though the reference's to the same rows were better"
        return Reason(kind="wrong_answers", text=text)
    return unknown(f"{fate}, but no call was seen to fail, and the record does not show what the service did")
