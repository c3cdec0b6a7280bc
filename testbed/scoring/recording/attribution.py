"""Puts calls down to requests. Under `fallback: {service: NAME}`, a call to it makes an answer a fallback."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from testbed.plan import Condition
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.calls import Calls
from testbed.scoring.recording.requests import Requests
from testbed.scoring.recording.tables import Times


@dataclass(frozen=True)
class UnmarkedFallbacks:
    mask: NDArray[np.bool_]  # Over the requests.
    services: list[str]
    uncertain: int  # Calls that came while several requests were waiting.


def infer_fallbacks(condition: Condition, requests: Requests, calls: Calls) -> UnmarkedFallbacks:
    """Changes the requests' outcomes in place."""
    table, mask, uncertain = requests.table, np.zeros(len(requests), bool), 0
    standbys = list(dict.fromkeys(m.service for load in condition.loads for m in load.fallback if m.service))
    for service, candidates in _served_by(standbys, condition, requests):
        if service in calls.received:
            causes, unsure = _causes(calls.received[service], requests, candidates)
            is_answered = np.isin(table["outcome"][causes], (Outcome.OK, Outcome.WRONG))
            mask[causes[is_answered & ~table["marked"][causes]]] = True
            uncertain += unsure
    # `marked` stays false: nothing told the user, so a wrong one is still a silent failure.
    table["outcome"][mask & (table["outcome"] == Outcome.OK)] = Outcome.FALLBACK
    table["normal"][mask] = False
    return UnmarkedFallbacks(mask, standbys, uncertain)


def _served_by(
    standbys: list[str], condition: Condition, requests: Requests
) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Each copy of each standby, and the requests that it may have answered: none from its site's twins."""
    for name in standbys:
        loads = [i for i, load in enumerate(condition.loads) if any(m.service == name for m in load.fallback)]
        candidates = np.flatnonzero(np.isin(requests.table["load"], loads))
        senders = requests.table["site"][candidates]
        for service in condition.services_named(name):
            own = condition.services[service].site
            group = condition.sites[own].group
            is_twin = np.array([site.group == group and key != own for key, site in condition.sites.items()])
            yield service, candidates[~is_twin[senders]]


def _causes(calls: Times, requests: Requests, candidates: NDArray[np.intp]) -> tuple[NDArray[np.intp], int]:
    """Gives each call to the waiting request that ends soonest after it. A request gets one at most."""
    at = requests.at[candidates]
    starts, ends = at.tolist(), (at + requests.table["latency"][candidates]).tolist()
    waiting: list[tuple[float, int]] = []
    credited, uncertain, following = [], 0, 0
    for t in calls.tolist():
        while following < len(starts) and starts[following] <= t:
            heappush(waiting, (ends[following], following))
            following += 1
        while waiting and waiting[0][0] < t:
            heappop(waiting)
        if waiting:
            credited.append(heappop(waiting)[1])
            uncertain += bool(waiting)
    return candidates[np.array(credited, np.intp)], uncertain
