"""Pairs two runs' requests by load and id, and turns a metric into one difference a request."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.errors import InputError
from testbed.experiments.comparing.noise import Differences
from testbed.experiments.comparing.saved import SavedRun
from testbed.faults.occurrence import Fault
from testbed.history.events import Event
from testbed.history.folder import RunFolder
from testbed.history.verdicts import read_verdicts
from testbed.plan import Condition
from testbed.scoring.metrics import formula
from testbed.scoring.metrics.per_request import Percentile, Share
from testbed.scoring.recording import read_recording
from testbed.scoring.recording.requests import count_outcomes
from testbed.scoring.recording.tables import Table
from testbed.scoring.reference import reference_answers
from testbed.scoring.windows import Window
from testbed.spec.metrics import METRICS

_PER_REQUEST = {name: how for name in METRICS if isinstance(how := formula(name), Share | Percentile)}
PAIRED_METRICS = [name for name in _PER_REQUEST if METRICS[name].is_compared]


class Unpaired(Exception):
    """Two runs' requests cannot be set side by side."""


@dataclass(frozen=True)
class Pairs:
    """The same requests in two runs, in order of time."""

    baseline: Table
    candidate: Table
    condition: Condition

    def differences(self, metric: str, during: str | None = None) -> Differences:
        at = self.baseline["at"]
        how = _PER_REQUEST[metric]
        if isinstance(how, Share):
            values = how.of(self.candidate).astype(float) - how.of(self.baseline)
        else:
            values = self._beyond(how)
        inside = np.full(len(at), during is None)
        inside[self._positions([fault for fault in self.condition.faults if fault.name == during])] = True
        kept = inside & ~np.isnan(values)
        # A request sent less than a deadline before a fault ends may fail, or may wait the fault out.
        phases = [self._phases(grace)[kept] for grace in (0, self.condition.longest_deadline)]
        return Differences(values[kept], at[kept], phases, self.differences(metric) if during else None)

    def _phases(self, grace: float) -> NDArray[np.intp]:
        """0 in the calm, and a number for each fault's name. Of faults that overlap, the later counts."""
        names = list(dict.fromkeys(fault.name for fault in self.condition.faults))
        phases = np.zeros(len(self.baseline), np.intp)
        for fault in self.condition.faults:
            phases[self._positions([fault], grace)] = 1 + names.index(fault.name)
        return phases

    def _positions(self, faults: list[Fault], grace: float = 0) -> NDArray[np.intp]:
        return Window(self.condition, faults).positions(self.baseline["at"], self.baseline["site"], grace)

    def _beyond(self, how: Percentile) -> NDArray[np.float64]:
        """Which run took longer than the percentile of both together. A timeout needs no value for that."""
        sides = map(how.of, (self.baseline, self.candidate))
        waits = np.stack([np.where(side.cut_short, np.inf, side.times) for side in sides])
        counted = np.all(~np.isnan(waits), axis=0)
        if not counted.any():
            return np.full(len(self.baseline), np.nan)
        cut = np.percentile(waits[:, counted], how.percent, method="inverted_cdf")
        beyond = ((waits > cut) | np.isinf(waits)).astype(float)
        return np.where(counted, beyond[1] - beyond[0], np.nan)


def pair_requests(baseline: SavedRun, candidate: SavedRun, condition: str) -> Pairs:
    (keys, ours), (their_keys, theirs) = _requests(baseline, condition), _requests(candidate, condition)
    if not np.array_equal(keys, their_keys) or not np.array_equal(ours[["at", "row"]], theirs[["at", "row"]]):
        raise Unpaired(f"{condition}: they did not play the same requests at the same times")
    order = np.argsort(ours["at"], kind="stable")
    return Pairs(ours[order], theirs[order], baseline.plan.conditions[condition])


def judged_requests(run: SavedRun, condition: str) -> Table:
    try:
        return _requests(run, condition)[1]
    except Unpaired as error:
        raise InputError(str(error)) from error


@lru_cache(maxsize=8)
def _requests(run: SavedRun, condition: str) -> tuple[NDArray[Any], Table]:
    """Each request's key and its judged row, in order of key."""
    folder, plan = RunFolder(run.path), run.plan.conditions[condition]
    loads = {load.name: index for index, load in enumerate(plan.loads)}
    seen: list[tuple[float, int, str]] = []

    def noting_ids() -> Iterator[Event]:
        for event in folder.read_history(condition):
            match event:
                case {"type": "request", "at": float(at) | int(at), "load": str(load), "id": str(name)}:
                    if at >= 0 and load in loads:
                        seen.append((at, loads[load], f"{load}/{name}"))
            yield event

    answers = reference_answers(folder, run.plan)[condition]
    recording = read_recording(plan, noting_ids(), (), answers, read_verdicts(folder))
    requests = recording.requests.table
    if len(seen) != len(requests) or count_outcomes(requests) != run.result.conditions[condition].outcomes:
        raise Unpaired(f"{run.path}: {condition}/history.jsonl is missing, or does not give its result.json")
    seen.sort(key=lambda entry: entry[:2])  # As a recording orders its rows.
    keys = np.array([key for _, _, key in seen])
    order = np.argsort(keys, kind="stable")
    return keys[order], requests[order]
