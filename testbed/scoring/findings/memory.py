"""Memory that thrashes, or that grows for as long as a fault lasts."""

from collections.abc import Iterator, Sequence

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import Sites, under_load
from testbed.scoring.recording.tables import Table
from testbed.scoring.remark import Remark
from testbed.scoring.windows import Window
from testbed.spec.quantities import format_duration, format_size

# It is thrashing if it reads back this share of its memory, and did so over several samples.
_THRASHING_SHARE, _THRASHING_SAMPLES = 0.25, 3
_LEAST_GROWTH = 5 * 2**20
_FEWEST_SAMPLES = 6


def thrashing(sites: Sites) -> Iterator[Remark]:
    for site, budget, usage in sites.memory_budgets():
        reread = under_load(usage, "reread")
        if reread.sum() >= _THRASHING_SHARE * budget and np.count_nonzero(reread) >= _THRASHING_SAMPLES:
            text = (
                f"{site} was thrashing: its files did not fit in {format_size(budget)}, so it read "
                f"{format_size(reread.sum())} of them again under the load, "
                f"with {under_load(usage, 'major_faults').sum():.0f} major faults"
            )
            yield Remark(kind="thrashing", text=text)


def memory_growth(recording: Recording, name: str, faults: Sequence[Fault]) -> Iterator[Remark]:
    if faults[0].spec.competes_for_resources or faults[0].spec.stops_processes:
        return
    window = Window(recording.condition, faults)
    for site, usage in recording.sites.usage.items():
        spans = [(start, min(end, recording.horizon)) for start, end in window.spans_at(site)]
        start, end = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
        inside = usage[(usage["t"] >= start) & (usage["t"] <= end)]
        before = usage[(usage["t"] >= max(0, 2 * start - end)) & (usage["t"] < start)]
        if len(inside) < _FEWEST_SAMPLES:
            continue
        growth = inside["memory"][-1] - inside["memory"][0]
        # A queue with a bound fills and then levels off; the danger is one that is still growing.
        halves = [_slope(half) for half in np.array_split(inside, 2)]
        if growth < _LEAST_GROWTH or min(halves) < max(_slope(inside) / 2, 3 * _slope(before)):
            continue
        text = f"during {name}, the memory of {site} grew by {format_size(growth)} and was still growing"
        if limit := site in recording.sites.limits and recording.sites.limits[site]["memory"]:
            lasts = end - start + (limit - inside["memory"][-1]) / halves[1]
            text += f"; at that rate, it runs out after about {format_duration(round(lasts))} of such a fault"
        yield Remark(kind="memory_growth", text=text)


def _slope(usage: Table) -> float:
    if len(usage) < 3 or usage["t"][0] == usage["t"][-1]:
        return 0
    return float(np.polyfit(usage["t"], usage["memory"], 1)[0])
