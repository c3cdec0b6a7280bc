"""Sets a condition's rows beside the reference's: its scores, and under `against: reference` its answers."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from testbed.history.folder import RunFolder
from testbed.plan import REFERENCE, Plan
from testbed.scoring.outcomes import Judge, Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.request_reader import Answers
from testbed.scoring.recording.requests import Requests
from testbed.scoring.remark import Remark
from testbed.spec.load import Load
from testbed.spec.quantities import format_share

_MOST_UNCOMPARED = 0.05


def _rows_of(load: Load) -> object:
    """The same for two loads only if a row's number means the same in both. A site's copies are one load."""
    return load.name, load.dataset, tuple(load.columns.items())


def reference_answers(folder: RunFolder, plan: Plan) -> dict[str, Answers]:
    """For each condition, what to judge its loads by: the reference's first normal answer to each row."""
    reference = plan.conditions.get(REFERENCE)
    loads = [load for condition in plan.conditions.values() for load in condition.loads]
    if reference is None or all(load.against != "reference" for load in loads):
        return {name: {} for name in plan.conditions}
    by_rows: dict[object, dict[int | None, str]] = defaultdict(dict)
    readers = {load.name: (Judge.without_grading(load), by_rows[_rows_of(load)]) for load in reference.loads}
    for event in folder.read_history(REFERENCE):
        with suppress(KeyError, TypeError, AttributeError):  # The recording reports damaged lines.
            if event["type"] == "request":
                judge, answers = readers[event["load"]]
                if not answers.get(event["row"]) and judge(event).normal and not event.get("truncated"):
                    answers[event["row"]] = judge.answer(event)
    return {
        name: {load.name: by_rows[_rows_of(load)] for load in condition.loads}
        for name, condition in plan.conditions.items()
    }


def pair_with_reference(recording: Recording, reference: Recording) -> None:
    """Fills each request's `reference` with the reference's mean score on the same row."""
    theirs = {_rows_of(load): index for index, load in enumerate(reference.condition.loads)}
    requests, played = recording.requests.table, reference.requests.table
    for index, load in enumerate(recording.condition.loads):
        mine = requests["load"] == index
        if _rows_of(load) not in theirs or not mine.any():
            continue
        scored = (played["load"] == theirs[_rows_of(load)]) & ~np.isnan(played["score"])
        rows, their_rows = requests["row"][mine] + 1, played["row"][scored] + 1  # No row is -1.
        size = int(rows.max()) + 1
        totals = np.bincount(their_rows, played["score"][scored], minlength=size)
        counts = np.bincount(their_rows, minlength=size)
        means = np.divide(totals, counts, out=np.full(len(counts), np.nan), where=counts > 0)
        requests["reference"][mine] = means[rows]


def partly_paired(requests: Requests) -> Iterator[str]:
    """A short reference shares only the first rows, which may miss a fault or lie wholly inside one."""
    scores = requests.table["score"]
    labelled = ~np.isnan(scores)
    paired = labelled & ~np.isnan(requests.table["reference"])
    if 0 < paired.sum() < (1 - _MOST_UNCOMPARED) * labelled.sum():
        yield (
            f"quality_retention covers only the {paired.sum()} of {labelled.sum()} requests whose rows the"
            f" reference played; their quality is {format_share(scores[paired].mean())}, and the others'"
            f" {format_share(scores[labelled & ~paired].mean())}"
        )


def uncompared(recording: Recording) -> Iterator[tuple[bool, Remark]]:
    """Answers that pass only because the reference gave none to compare, and whether they are too many."""
    indexes = [i for i, load in enumerate(recording.condition.loads) if load.against == "reference"]
    if not indexes:
        return
    requests = recording.requests.table[np.isin(recording.requests.table["load"], indexes)]
    count = int((np.isnan(requests["score"]) & (requests["outcome"] <= Outcome.FALLBACK)).sum())
    if count:
        share = count / len(requests)
        text = (
            f"{count} answers ({format_share(share)} of requests) count as right unchecked, because the"
            " reference condition did not answer their rows; play it on the same dataset, for as long"
        )
        yield (
            share > _MOST_UNCOMPARED,
            Remark(kind="uncompared", text=text, condition=recording.condition.name),
        )
