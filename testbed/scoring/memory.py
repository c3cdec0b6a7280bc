"""What a site's memory did, beyond its peak: thrashing, and mapped files that escaped the limit."""

from collections.abc import Iterator

import numpy as np

from testbed.scoring.recording import Recording, Table
from testbed.scoring.remark import Remark
from testbed.spec.quantities import format_size

# It is thrashing if it reads back this share of its memory, and did so over several samples.
_THRASHING_SHARE, _THRASHING_SAMPLES = 0.25, 3


def _budgets(recording: Recording) -> Iterator[tuple[str, int, Table]]:
    for site, limits in recording.limits.items():
        if limits["memory"] and site in recording.usage:
            yield site, limits["memory"] - limits.get("reserved", 0), recording.usage[site]


def _under_load(usage: Table, column: str) -> Table:
    gains: Table = np.diff(usage[column], prepend=usage[column][0])[usage["t"] > 0]
    return gains


def memory_figures(usage: Table) -> dict[str, int]:
    return {
        "peak_anonymous": int(usage["anon"].max()),
        "peak_mapped": int((usage["memory"] - usage["anon"]).max()),
        "major_faults": int(_under_load(usage, "major_faults").sum()),
    }


def thrashing(recording: Recording) -> Iterator[Remark]:
    for site, budget, usage in _budgets(recording):
        reread = _under_load(usage, "reread")
        if reread.sum() >= _THRASHING_SHARE * budget and np.count_nonzero(reread) >= _THRASHING_SAMPLES:
            text = (
                f"{site} was thrashing: its files did not fit in {format_size(budget)}, so it read "
                f"{format_size(reread.sum())} of them again under the load, "
                f"with {_under_load(usage, 'major_faults').sum():.0f} major faults"
            )
            yield Remark(kind="thrashing", text=text)


def escape_doubts(recording: Recording) -> Iterator[tuple[str, str]]:
    for site, budget, usage in _budgets(recording):
        over = usage["uncharged"][(usage["uncharged"] > 0) & (usage["memory"] > budget)]
        if len(over) > 1:
            yield (
                "memory_escaped",
                f"{site} held more than its {format_size(budget)}, since {format_size(over.max())} of mapped "
                "files were charged to something else: stop whatever else has them open, or use a copy",
            )
