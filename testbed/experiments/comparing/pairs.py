"""Pairs two runs' requests by load and id, and turns a metric into one difference a request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.experiments.comparing.noise import Differences
from testbed.experiments.comparing.saved import SavedRun
from testbed.faults.occurrence import Fault
from testbed.history.events import Event
from testbed.history.folder import RunFolder
from testbed.plan import Condition
from testbed.scoring.failures import infer_fallbacks
from testbed.scoring.metrics import count_outcomes
from testbed.scoring.outcomes import Outcome
from testbed.scoring.pairing import reference_answers
from testbed.scoring.recording import Recording, Table
from testbed.scoring.windows import Window


def _share_of(*outcomes: Outcome) -> Callable[[Table], NDArray[Any]]:
    return lambda requests: np.isin(requests["outcome"], outcomes)


_MEANS: dict[str, Callable[[Table], NDArray[Any]]] = {
    "success_rate": _share_of(Outcome.OK, Outcome.FALLBACK),
    "fallback_rate": _share_of(Outcome.FALLBACK),
    "declined_rate": _share_of(Outcome.DECLINED),
    "wrong_rate": _share_of(Outcome.WRONG),
    "error_rate": _share_of(Outcome.ERROR),
    "timeout_rate": _share_of(Outcome.TIMEOUT),
    "silent_failure_rate": lambda requests: (requests["outcome"] == Outcome.WRONG) & ~requests["marked"],
    "quality": lambda requests: requests["score"],
}
_PERCENTILES = {"latency_p50": 50, "latency_p95": 95, "ttft_p50": 50, "ttft_p95": 95}
PAIRED_METRICS = (*_MEANS, *_PERCENTILES)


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
        values = _MEANS[metric](self.candidate).astype(float) if metric in _MEANS else None
        values = self._beyond(metric) if values is None else values - _MEANS[metric](self.baseline)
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

    def _beyond(self, metric: str) -> NDArray[np.float64]:
        """Which run took longer than the percentile of both together. A timeout needs no value for that."""
        waits = np.stack([_waits(side, metric) for side in (self.baseline, self.candidate)])
        counted = np.all(~np.isnan(waits), axis=0)
        if not counted.any():
            return np.full(len(self.baseline), np.nan)
        cut = np.percentile(waits[:, counted], _PERCENTILES[metric], method="inverted_cdf")
        beyond = ((waits > cut) | np.isinf(waits)).astype(float)
        return np.where(counted, beyond[1] - beyond[0], np.nan)


def _waits(requests: Table, metric: str) -> NDArray[np.float64]:
    """Infinite where the deadline came first, and NaN for a request that the metric leaves out."""
    timed_out = requests["outcome"] == Outcome.TIMEOUT
    if metric.startswith("ttft"):
        return np.where(
            requests["streamed"] & timed_out & np.isnan(requests["ttft"]), np.inf, requests["ttft"]
        )
    is_refused = np.isin(requests["outcome"], (Outcome.DECLINED, Outcome.ERROR))
    return np.select([timed_out, is_refused], [np.inf, np.nan], requests["latency"])


def pair_requests(baseline: SavedRun, candidate: SavedRun, condition: str) -> Pairs:
    (keys, ours), (their_keys, theirs) = _requests(baseline, condition), _requests(candidate, condition)
    if not np.array_equal(keys, their_keys) or not np.array_equal(ours[["at", "row"]], theirs[["at", "row"]]):
        raise Unpaired(f"{condition}: they did not play the same requests at the same times")
    order = np.argsort(ours["at"], kind="stable")
    return Pairs(ours[order], theirs[order], baseline.plan.conditions[condition])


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

    recording = Recording(plan, noting_ids(), (), reference_answers(folder, run.plan)[condition])
    infer_fallbacks(recording)
    requests = recording.requests
    if len(seen) != len(requests) or count_outcomes(requests) != run.result.conditions[condition].outcomes:
        raise Unpaired(f"{run.path}: {condition}/history.jsonl is missing, or does not give its result.json")
    seen.sort(key=lambda entry: entry[:2])  # As a recording orders its rows.
    keys = np.array([key for _, _, key in seen])
    order = np.argsort(keys, kind="stable")
    return keys[order], requests[order]
