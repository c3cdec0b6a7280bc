"""`fallback: {service: NAME}`: an answer is a fallback if that service was called while it was awaited."""

from collections.abc import Iterator
from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark


def infer_fallbacks(recording: Recording) -> None:
    """Changes the requests' outcomes in place."""
    condition, requests = recording.condition, recording.requests
    for named in {marker.service for load in condition.loads for marker in load.fallback if marker.service}:
        loads = [
            i for i, load in enumerate(condition.loads) if any(m.service == named for m in load.fallback)
        ]
        candidates = np.flatnonzero(np.isin(requests["load"], loads))
        for service in condition.services_named(named):
            # A copy of the service answers only the loads of its own site.
            near = [i for i in loads if condition.loads[i].site == condition.services[service].site]
            mine = (
                candidates[np.isin(requests["load"][candidates], near)]
                if service != named and near
                else candidates
            )
            _credit_calls(recording, service, mine.tolist())


def _credit_calls(recording: Recording, service: str, candidates: list[int]) -> None:
    """Gives each call to the waiting request that ends soonest after it. A request gets one at most."""
    requests = recording.requests
    calls = sorted(
        t - recording.zero for e in recording.others["calls"] if e["service"] == service for t in e["times"]
    )
    starts, ends = recording.at.tolist(), (recording.at + requests["latency"]).tolist()
    waiting: list[tuple[float, int]] = []
    credited, uncertain, following = [], 0, 0
    for t in calls:
        while following < len(candidates) and starts[index := candidates[following]] <= t:
            heappush(waiting, (ends[index], index))
            following += 1
        while waiting and waiting[0][0] < t:
            heappop(waiting)
        if waiting:
            credited.append(heappop(waiting)[1])
            uncertain += bool(waiting)
    chosen = np.array(credited, dtype=int)
    inferred = chosen[
        np.isin(requests["outcome"][chosen], (Outcome.OK, Outcome.WRONG)) & ~requests["marked"][chosen]
    ]
    # `marked` stays false: nothing told the user, so a wrong one is still a silent failure.
    requests["outcome"][inferred[requests["outcome"][inferred] == Outcome.OK]] = Outcome.FALLBACK
    requests["normal"][inferred] = False
    recording.others["inferred"].append((service, inferred, uncertain))


def inferred_mask(recording: Recording) -> NDArray[np.bool_]:
    mask = np.zeros(len(recording.requests), bool)
    for _, indexes, _ in recording.others["inferred"]:
        mask[indexes] = True
    return mask


def unmarked_findings(recording: Recording) -> Iterator[Remark]:
    found = recording.others["inferred"]
    if count := int(inferred_mask(recording).sum()):
        names = dict.fromkeys(recording.condition.copies.get(name, name) for name, _, _ in found)
        text = (
            f"{count} of the answers came from {' or '.join(names)}, a fallback that the system does not mark"
        )
        if uncertain := sum(uncertain for _, _, uncertain in found):
            text += f"; for {uncertain} of them several requests were waiting, so it may have been another's"
        yield Remark(kind="unmarked_fallback", text=text)
