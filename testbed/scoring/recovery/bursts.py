"""A burst that a system takes in its stride is only load: it ends no calm, and cuts no recovery short."""

import math
from dataclasses import replace

import numpy as np

from testbed.faults.occurrence import breaking_or_all
from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.recovery.settling import chance_of
from testbed.scoring.spans import merged
from testbed.scoring.windows import span_of

_UNLIKELY = 0.01
_FEWEST_FAILURES = 3


@once
def without_harmless_bursts(recording: Recording) -> Recording:
    """What the other faults are measured in. Where there are none, or a burst did harm, all stay."""
    faults = breaking_or_all(recording.condition.faults)
    if len(faults) == len(recording.condition.faults) or _first_harm(recording) < math.inf:
        return recording
    return replace(recording, condition=recording.condition.model_copy(update={"faults": faults}))


def unharmed_requests(reference: Recording) -> Table:
    """The reference plays the bursts too, and what follows one that did harm is no picture of health."""
    return reference.requests.between(0, _first_harm(reference))


@once
def _first_harm(recording: Recording) -> float:
    """The start of the first burst in which more requests failed than in the calm that led up to it."""
    condition, at = recording.condition, recording.requests.at
    if not (bursts := [span_of(fault) for fault in condition.faults if fault.spec.request_rate]):
        return math.inf
    others = merged([span_of(fault) for fault in condition.faults if not fault.spec.request_rate])
    calms = np.reshape([0, *np.ravel(others), math.inf], (-1, 2))
    starts, ends = np.transpose(bursts)
    since, until = calms[np.searchsorted(calms[:, 0], starts, side="right") - 1].T
    # A request that was still waiting when another fault began may have failed for that.
    table, deadline = recording.requests.table, condition.longest_deadline
    next_calm = np.searchsorted(calms[:, 0], at, side="right") - 1
    is_own = ~table["normal"] & (at + table["latency"] < calms[next_calm, 1])
    failures = np.concatenate([[0], np.cumsum(is_own)])
    edges = [since, starts, np.clip(np.minimum(ends + deadline, until), starts, None)]
    places = np.searchsorted(at, np.array(edges) - 1e-9)
    (calm, inside), (usual, failed) = np.diff(places, axis=0), np.diff(failures[places], axis=0)
    was_well = (usual == 0) & ((calm > 0) | (since == 0))
    did_harm = (failed >= _FEWEST_FAILURES) & (
        was_well | (chance_of(failed, inside, usual, calm) < _UNLIKELY)
    )
    return float(starts[did_harm].min(initial=math.inf))
