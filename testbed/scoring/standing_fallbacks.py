"""Tells the fallbacks that a fault caused from those that the system gives anyway."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.recording.requests import fell_back
from testbed.scoring.recording.tables import Table
from testbed.scoring.recovery.bursts import unharmed_requests
from testbed.scoring.recovery.settling import chance_of
from testbed.scoring.spans import during, merged
from testbed.scoring.windows import span_of

_UNLIKELY = 0.02
_NO_MORE_THAN = 2  # Times the usual share: with fewer, nothing suggests that the fault caused any.


class Standing(NamedTuple):
    """One load's fallbacks with no fault."""

    rows: NDArray[np.int32]  # They always fall back.
    others: int  # How many of the other rows' requests did,
    requests: int  # out of so many.


class Caused(NamedTuple):
    flags: NDArray[np.bool_]
    is_unclear: bool  # There were more than usual, but chance could explain that.


@once
def _standing(recording: Recording, reference: Recording | None, load: int) -> Standing:
    condition, table = recording.condition, recording.requests.table
    own, spans = table[table["load"] == load], merged([span_of(fault) for fault in condition.faults])
    calm = own[own["at"] + own["latency"] < spans[0][0]]
    # Later, a fallback between two normal answers shows a row's habit, and not a breaker that is still open.
    later = own[1:-1][own["normal"][:-2] & own["normal"][2:] & ~during(own["at"][1:-1], spans)]
    seen = [calm, later[later["at"] > spans[0][0]]]
    for index, theirs in enumerate(reference.condition.loads if reference else ()):
        if reference and (theirs.name, theirs.dataset) == (
            condition.loads[load].name,
            condition.loads[load].dataset,
        ):
            played = unharmed_requests(reference)
            seen.append(played[played["load"] == index])
    healthy = np.concatenate(seen)
    ever_normal = np.concatenate([some["row"][some["normal"]] for some in (own, healthy)])
    rows = np.setdiff1d(healthy["row"][fell_back(healthy)], [-1, *np.unique(ever_normal)])
    if len(calm) < len(seen[-1]) and len(seen) > 2 and fell_back(seen[-1]).sum() >= fell_back(calm).sum():
        calm = np.concatenate([calm, seen[-1]])
    # A row that was played once may have fallen back by chance, as any other then may.
    repeated, plays = np.unique(
        np.concatenate([own["row"], *(some["row"] for some in seen[2:])]), return_counts=True
    )
    rows = np.intersect1d(rows, repeated[plays > 1])
    others = calm[~np.isin(calm["row"], rows)]
    return Standing(rows, int(fell_back(others).sum()), len(others))


def is_on_a_standing_row(
    recording: Recording, reference: Recording | None, requests: Table
) -> NDArray[np.bool_]:
    found = np.zeros(len(requests), bool)
    for load in np.unique(requests["load"]).tolist():
        found |= (requests["load"] == load) & np.isin(
            requests["row"], _standing(recording, reference, load).rows
        )
    return found


def caused_fallbacks(
    recording: Recording, reference: Recording | None, requests: Table, start: float
) -> Caused:
    """Of requests that met a fault which began at `start`."""
    flags, is_unclear = fell_back(requests), False
    for load in np.unique(requests["load"]).tolist():
        _, usual, before = _standing(recording, reference, load)
        if not usual:
            continue
        own = np.flatnonzero(requests["load"] == load)
        fallbacks = own[flags[own]]
        flags[own] = False
        share, usual_share = len(fallbacks) / len(own), usual / before
        if share > usual_share and chance_of(len(fallbacks), len(own), usual, before) < _UNLIKELY:
            between = (share - usual_share) / math.log(share / usual_share)  # Where either is as likely.
            flags[_from_the_rise(requests, own, fallbacks, between, start)] = True
        else:
            is_unclear |= share > _NO_MORE_THAN * usual_share or share > 0.5
    return Caused(flags, is_unclear)


def _from_the_rise(
    requests: Table, own: NDArray[np.intp], fallbacks: NDArray[np.intp], share: float, start: float
) -> NDArray[np.intp]:
    """Those that arrived from the moment at which they had fallen furthest behind `share` of all requests."""
    arrivals = requests["at"][fallbacks] + requests["latency"][fallbacks]
    order, sent = np.argsort(arrivals, kind="stable"), requests["at"][own]
    pace = share * len(own) / max(float(sent[-1] - min(start, sent[0])), 1e-3)
    lead = np.arange(len(order)) - pace * arrivals[order]
    # Only the first half is searched, as the slowest of all may come long after the rest.
    return fallbacks[order[int(lead[: len(lead) // 2 + 1].argmin()) :]]
