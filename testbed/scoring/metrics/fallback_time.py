"""How a system meets a fault: `time_to_fallback`."""

import math

import numpy as np

from testbed.faults.occurrence import Fault, breaking_or_all
from testbed.scoring.measure import NO_FAULT, Measure, worst
from testbed.scoring.metrics.rates import STANDBY_IN_DOUBT, lacks_fallback_rule
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.requests import fell_back
from testbed.scoring.recording.tables import Table
from testbed.scoring.senders import LONGEST_GAP, by_sender, is_sparse, sender_name, senders_of
from testbed.scoring.standing_fallbacks import caused_fallbacks, is_on_a_standing_row
from testbed.scoring.windows import copy_hit, span_of
from testbed.spec.quantities import format_duration

_DISTURBED = 0.2  # Of a sender's requests in the fault. Fewer may be strays, which call for no fallback.


def time_to_fallback(stretch: Stretch) -> Measure:
    if lack := lacks_fallback_rule(stretch):
        return lack
    by_fault = _by_fault(stretch.recording, stretch.reference)
    faults = breaking_or_all(stretch.faults)  # A burst may as well be met by declining.
    if measures := [measure for fault in faults if (measure := by_fault[fault.id]) is not None]:
        return worst(measures)
    return Measure(reason="no request was scheduled during a fault") if stretch.faults else NO_FAULT


@once
def _by_fault(recording: Recording, reference: Recording | None) -> dict[int, Measure | None]:
    return {fault.id: _after(recording, reference, fault) for fault in recording.condition.faults}


def _after(recording: Recording, reference: Recording | None, fault: Fault) -> Measure | None:
    """None where no request met the fault. One that was in flight when it began did meet it."""
    condition = recording.condition
    start, end = span_of(fault)
    requests = recording.requests.between(start - condition.longest_deadline, end)
    kept = np.isin(requests["load"], [i for i, load in enumerate(condition.loads) if load.fallback])
    if (copy := copy_hit(condition, fault)) is not None:
        kept &= requests["site"] == list(condition.sites).index(copy)
    requests = requests[kept & (requests["at"] + requests["latency"] >= start)]
    requests = requests[~is_on_a_standing_row(recording, reference, requests)]
    caused, is_unclear = caused_fallbacks(recording, reference, requests, start)
    # From here on, one that would have fallen back anyway is an answer like any other.
    is_standing = fell_back(requests) & ~caused
    requests["outcome"][is_standing], requests["normal"][is_standing] = Outcome.OK, True
    requests["marked"] &= ~is_standing
    requests["by_standby"] &= ~is_standing
    inside = requests["at"] >= start - 1e-9
    lasted = round(max(0.0, min(end, recording.horizon) - start), 9)
    missing = f"no right fallback in the {format_duration(lasted)} of {fault.name}"
    first = _first(requests, start)
    unsure = requests[requests["standby_in_doubt"]]
    soonest = float((unsure["at"] + unsure["latency"]).min(initial=math.inf)) - start
    if soonest < (first.value or 0 if first else math.inf):
        return Measure(None, round(soonest, 9) or None, STANDBY_IN_DOUBT)
    if first is None and is_unclear:
        return Measure(
            reason="the system also falls back with no fault, and too few requests tell the two apart"
        )
    if first is None:
        return _never(requests[inside], start, lasted, missing) if inside.any() else None

    measures = [first]
    for sender, positions in by_sender(requests, senders_of(requests[inside & ~requests["normal"]])):
        own, met = requests[positions], requests[positions[inside[positions]]]
        if np.mean(~met["normal"]) < _DISTURBED:
            continue
        if (measure := _first(own, start)) is None:
            if not (
                met["marked"] | met["by_standby"]
            ).any():  # Otherwise it did fall back, and only the answers were wrong.
                measures.append(_never(met, start, lasted, f"{missing} for {sender_name(condition, sender)}"))
        elif measure.low is not None and met["outcome"][0] == Outcome.FALLBACK:
            measures.append(Measure(measure.low))  # It fell back as soon as it was asked.
        else:
            measures.append(measure)
    return worst(measures)


def _first(requests: Table, start: float) -> Measure | None:
    arrivals = np.where(requests["outcome"] == Outcome.FALLBACK, requests["at"] + requests["latency"], np.inf)
    if arrivals.min(initial=np.inf) == math.inf:
        return None
    index = int(arrivals.argmin())
    delay = float(arrivals[index]) - start
    gap = float(requests["at"][index] - requests["at"][:index].max(initial=start))
    return Measure(round(delay, 9), low=round(delay - gap, 9) if gap > LONGEST_GAP else None)


def _never(met: Table, start: float, lasted: float, reason: str) -> Measure:
    seen = round(float(met["at"][-1]) - start, 9) if is_sparse(len(met), lasted) else lasted
    return Measure(None, seen if seen > 0 else None, reason)
