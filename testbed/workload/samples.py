"""Writes out some of the perturbed rows that a plan would play."""

import json
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from testbed.errors import InputError, require_unused
from testbed.plan import REFERENCE, Plan
from testbed.spec.fields import ORIGINAL, PERTURBED
from testbed.workload.datasets.media import locate, medium_of
from testbed.workload.prepare import prepare_workloads
from testbed.workload.workload import Fields, Workload


def write_samples(plan: Plan, out: Path, count: int) -> int:
    """The first `count` perturbed rows of each load in each condition. Returns how many that came to."""
    require_unused(out, "it")
    chosen = [
        (name, workload, row)
        for name, condition in plan.conditions.items()
        if name != REFERENCE and any(load.perturb for load in condition.loads)
        for workload in prepare_workloads(condition, plan.seed)
        if workload.load.perturb
        for row in islice(_perturbed_rows(workload), count)
    ]
    if not chosen:
        raise InputError("this scenario plays no perturbed row; give its load a `perturb`")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {out}: {error.strerror}") from error
    lines = []
    for name, workload, row in chosen:
        fields = _with_copies(workload, row, out, Path(name, workload.name))
        line = {"condition": name, "load": workload.name, "row": row, "fields": fields}
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    (out / "samples.jsonl").write_text("".join(lines), encoding="utf-8", errors="backslashreplace")
    return len(lines)


def _perturbed_rows(workload: Workload) -> Iterator[int]:
    rows = dict.fromkeys(workload.scored.rows)
    return (row for row in rows if row is not None and workload.rows[row][PERTURBED] != "no")


def _with_copies(workload: Workload, row: int, out: Path, folder: Path) -> Fields:
    """The row, naming copies of its audio and images under `out`."""
    fields, dataset = dict(workload.rows[row]), Path(str(workload.load.dataset))
    sent = [key for key in fields if ORIGINAL + key in fields and isinstance(fields[key], str)]
    files = [key for key in sent if Path(fields[key]).is_absolute() and medium_of(Path(fields[key]))]
    for number, key in enumerate(files):
        original = locate(fields[ORIGINAL + key], dataset if dataset.is_dir() else dataset.parent)
        (out / folder).mkdir(parents=True, exist_ok=True)
        for field, source, mark in (
            (key, Path(fields[key]), "perturbed"),
            (ORIGINAL + key, original, "original"),
        ):
            copy = folder / f"{row}{f'.{number}' * bool(number)}-{mark}{source.suffix}"
            shutil.copyfile(source, out / copy)
            fields[field] = copy.as_posix()
    return fields
