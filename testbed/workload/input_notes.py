"""Notes on a run's inputs: how they were read, and whether they give any answers to judge by."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from testbed.plan import Plan
from testbed.workload.conversations import Conversation
from testbed.workload.workload import Workload

_LIKE_AN_ANSWER = re.compile("answer|expect|label|target|output|response|reference|truth|gold", re.IGNORECASE)


def with_input_notes(plan: Plan, workloads: Mapping[str, list[Workload]]) -> Plan:
    """`workloads` holds those of each condition."""
    conditions = {
        name: condition.model_copy(update={"notes": [*condition.notes, *_notes(workloads[name])]})
        for name, condition in plan.conditions.items()
    }
    return plan.model_copy(update={"conditions": conditions})


def _notes(workloads: list[Workload]) -> Iterator[str]:
    yield from dict.fromkeys(note for workload in workloads for note in workload.notes)
    for name, load in {workload.name: workload.load for workload in workloads}.items():
        rows = [row for workload in workloads if workload.name == name for row in workload.rows.values()]
        if rows and all(row.get("expected") == "" for row in rows):
            yield f"Every transcript that load {name!r} plays is empty, so each clip is judged as silence."
        if rows and not any(map(Conversation(load).has_expected, rows)):
            column = next(filter(_LIKE_AN_ANSWER.search, rows[0]), "COLUMN")
            file = Path(str(load.dataset)).name
            yield (
                f"The answers to load {name!r} are not scored: no row played from {file}"
                f" has an `expected`. If a column holds them, write `columns: {{expected: {column}}}`."
            )
