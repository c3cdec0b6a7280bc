"""The range in which a real board's times are likely to lie, and the gates that it leaves open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from testbed.scoring.gates import compare, rests_on_timing
from testbed.scoring.language_models import late_models
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import under_load
from testbed.scoring.recording.tables import Table
from testbed.scoring.remark import Remark
from testbed.scoring.result import GateResult, Scores
from testbed.spec.board import GENERAL_RANGE, runtime_named
from testbed.spec.metrics import METRICS
from testbed.spec.quantities import format_duration, format_share

Range = tuple[float, float]

_MATERIAL = 0.1  # A share of a site's work, or of the requests' time, that is worth a word.
_LEAST_BEHIND = 0.05


@dataclass(frozen=True)
class _Computing:
    """Seconds for which services computed, each alone: as predicted, and at either end of the range."""

    seconds: float = 0
    low: float = 0
    high: float = 0

    def plus(self, seconds: float, factors: Range) -> "_Computing":
        return _Computing(
            self.seconds + seconds, self.low + seconds * factors[0], self.high + seconds * factors[1]
        )

    def factors(self, out_of: float) -> Range:
        """For a time of which this computing is a part. The rest, such as a link's delay, is exact."""
        whole = max(out_of, self.seconds)
        return 1 + (self.low - self.seconds) / whole, 1 + (self.high - self.seconds) / whole


def _is_the_host(recording: Recording, site: str) -> bool:
    """A site that was promised no speed, and got all its cores, has nothing to fall short of."""
    hardware, given = recording.condition.sites[site].hardware, recording.sites.limits.get(site)
    if hardware is None or given is None:
        return False
    is_paced = hardware.calibration is not None or given["slowdown"] != 1
    return not is_paced and (hardware.cores or 0) <= (given["cores"] or 0)


def host_shortfall(recording: Recording, site: str) -> float | None:
    """The time that the site's work took over the board's, if this host was too slow to be the board."""
    if (usage := recording.sites.usage.get(site)) is None or _is_the_host(recording, site):
        return None
    behind, worked = (float(under_load(usage, column).sum()) for column in ("behind", "worked"))
    return (
        round(1 + behind / worked, 2) if worked and behind > max(_LEAST_BEHIND, _MATERIAL * worked) else None
    )


def _computing(recording: Recording, start: float, end: float) -> _Computing:
    """Seconds of cores overstate work on several threads, so a time's share of computing errs upwards."""
    total = _Computing()
    for service, work in recording.sites.work.items():
        shortfall = host_shortfall(recording, recording.condition.services[service].site) or 1
        inference = runtime_named(recording.sites.runtimes[service]).range
        for column, (low, high) in (("general", GENERAL_RANGE), ("inference", inference)):
            seconds = float(np.diff(np.interp((start, end), work["t"], work[column], left=0))[0])
            total = total.plus(seconds * shortfall, (low / shortfall, high / shortfall))
    for call in recording.sites.generations:
        if start < call["t"] - recording.timeline.zero <= end:
            for seconds, spread in zip((call["reading"], call["writing"]), call["spread"], strict=True):
                total = total.plus(seconds, (1 / spread, spread))
            total = total.plus(call["late"], (0, 0))  # The board would not have taken it.
    return total


def _time_in_flight(requests: Table) -> tuple[Range, float]:
    """From the first request to the last reply, and for how much of that any was waiting."""
    order = np.argsort(requests["at"])
    starts = requests["at"][order]
    ends = np.maximum.accumulate(starts + np.nan_to_num(requests["latency"][order]))
    gaps = np.maximum(0, starts[1:] - ends[:-1]).sum()
    return (float(starts[0]), float(ends[-1])), float(ends[-1] - starts[0] - gaps)


class BoardRanges:
    def __init__(self, recording: Recording) -> None:
        self._of_requests: Range | None = None
        self._starting = _computing(recording, -np.inf, 0)
        if recording.sites.work and len(recording.requests):
            span, waited = _time_in_flight(recording.requests.table)
            computing = _computing(recording, span[0], np.inf)
            self._of_requests = computing.factors(waited) if computing.seconds else None

    def of(self, metrics: Mapping[str, float | None]) -> dict[str, Range]:
        ranges = {}
        for name, value in metrics.items():
            metric, factors = METRICS[name], None
            if metric.is_of_requests and metric.is_timing:
                factors = self._of_requests
            elif name == "startup_time" and value and self._starting.seconds:
                factors = self._starting.factors(value)
            if value and factors:
                low, high = sorted(value / each if metric.is_pace else value * each for each in factors)
                ranges[name] = round(low, 6), round(high, 6)
        return ranges


def _computing_share(recording: Recording, site: str) -> float:
    if not len(recording.requests):
        return 1
    waited = _time_in_flight(recording.requests.table)[1]
    return float(under_load(recording.sites.usage[site], "busy").sum()) / waited if waited else 1


def _shortfalls(recording: Recording) -> Iterator[tuple[str, bool]]:
    """Each with whether requests spent much of their time on that work."""
    for site in recording.sites.usage:
        if (shortfall := host_shortfall(recording, site)) is not None:
            text = f"this host is too slow to be {site}: its work took {format_share(shortfall - 1)} too long"
            yield text, _computing_share(recording, site) >= _MATERIAL
    yield from ((text, True) for text in late_models(recording))


def slow_host_remarks(
    recording: Recording, gates: Sequence[tuple[GateResult, Scores]]
) -> Iterator[tuple[bool, Remark]]:
    """Each with whether it is a doubt. A gate that passes on a slower host would pass on the board too."""
    name = recording.condition.name
    for text, is_material in _shortfalls(recording):
        yield False, Remark(kind="slower_host", text=f"{text}, so the device will be faster", condition=name)
        if not is_material:
            continue
        for gate, (result, scores) in zip(recording.condition.gates, gates, strict=True):
            if result.verdict == "fail" and rests_on_timing(gate, result.verdict, scores):
                why = f"{text}, which may be why `{gate.text}` failed"
                yield True, Remark(kind="host_too_slow", text=why, condition=name, gate=gate.text)


def open_gate_notes(recording: Recording, gates: Sequence[tuple[GateResult, Scores]]) -> Iterator[Remark]:
    for gate, (result, scores) in zip(recording.condition.gates, gates, strict=True):
        ends = scores.board_ranges.get(gate.metric)
        if ends and result.verdict != "inconclusive" and len({compare(gate, end, None) for end in ends}) > 1:
            show = "{:.3g} a second".format if METRICS[gate.metric].is_pace else format_duration
            text = (
                f"`{gate.text}` may go either way on the real board, where {show(ends[0])} to {show(ends[1])}"
            )
            yield Remark(
                kind="within_range", text=f"{text} is likely", condition=result.condition, gate=gate.text
            )
