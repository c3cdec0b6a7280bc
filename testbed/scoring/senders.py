"""A sender is one load on one site. One that is well says nothing for another."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.plan import Condition
from testbed.scoring.recording.tables import Table

# Requests further apart than this, in seconds, say too little of when something happened between them.
LONGEST_GAP = 2.0
ANSWERS_IN_A_ROW = 5


def senders_of(requests: Table) -> NDArray[np.int64]:
    return np.asarray(requests["load"].astype(np.int64) << 16 | requests["site"])


def by_sender(requests: Table, wanted: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each of the wanted senders, and the positions of its requests."""
    senders = senders_of(requests)
    for sender in np.unique(wanted).tolist():
        yield sender, np.flatnonzero(senders == sender)


def sender_name(condition: Condition, sender: int) -> str:
    """Empty where there is no other."""
    load, site = condition.loads[sender >> 16], list(condition.sites)[sender & 0xFFFF]
    names = [load.name] * (len(condition.loads) > 1) + [site] * (len(condition.sites_named(load.site)) > 1)
    return " on ".join(names)


def is_sparse(requests: int, seconds: float) -> bool:
    return requests < ANSWERS_IN_A_ROW or seconds > LONGEST_GAP * requests


def first_run(normal: NDArray[np.bool_]) -> int | None:
    """Where the first five normal answers in a row begin."""
    counts = np.concatenate(([0], np.cumsum(normal)))
    runs = np.flatnonzero(counts[ANSWERS_IN_A_ROW:] - counts[:-ANSWERS_IN_A_ROW] == ANSWERS_IN_A_ROW)
    return int(runs[0]) if len(runs) else None
