"""The rows that a load plays."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from testbed.errors import InputError
from testbed.grading.grader import Grader
from testbed.spec.fields import (
    BUILT_IN_GROUPS,
    NO_VALUE,
    ORIGINAL,
    PERTURBED,
    group_of,
    key_of,
    plain_name,
)
from testbed.spec.gates import Gate
from testbed.spec.judging import Judging
from testbed.spec.suggest import unknown
from testbed.workload.datasets import read_dataset
from testbed.workload.datasets.media import check_readable, locate
from testbed.workload.datasets.rows import Row, Say, say_nothing
from testbed.workload.labels import read_label
from testbed.workload.perturb import Perturber
from testbed.workload.workload import Fields

MOST_GROUPS = 1000


def rows_to_play(
    load: Judging,
    seed: int,
    fields: Collection[str],
    files: Collection[str],
    played: Callable[[int], Collection[int | None]] = range,
    say: Say = say_nothing,
) -> list[Row]:
    """`fields` are those that the request uses. Each of `files` comes back as an absolute path to send.

    `played` gives the positions that will be played, out of so many rows. Only those are decoded and
    perturbed, which spares a short run the whole of a large dataset.
    """
    Grader(load)  # So that a missing library or a broken scorer shows now, and not after the run.
    dataset = Path(str(load.dataset))
    folder = dataset if dataset.is_dir() else dataset.parent
    rows = read_dataset(dataset, [*fields, *files, *load.group_by], load.columns, bool(files), say)
    _check_groups(load, rows)
    if dataset.is_dir() and not files:
        raise InputError(f"{dataset}: its rows are files, and the request sends none; see `files`")
    perturber = Perturber(load.perturb, seed, len(rows), fields)
    positions = set(played(len(rows)))
    for position, row in enumerate(rows):
        try:
            read_label(row.fields, load)
            _prepare(row.fields, folder, files, perturber, position if position in positions else None)
        except (ValueError, OSError) as error:
            raise InputError(f"{row.place}: {error}") from error
        if load.perturb:
            row.fields[PERTURBED] = "+".join(perturber.kinds(position)) or "no"
        if load.against == "reference":
            row.fields["expected"] = []  # Scoring fills it, from the reference condition.
    perturber.check_effect()
    return rows


def _prepare(
    fields: Fields, folder: Path, files: Collection[str], perturber: Perturber, position: int | None
) -> None:
    keys = []
    for name in sorted(files):
        if (key := key_of(name, fields)) is None:
            raise ValueError(f"no file to send: {unknown('field', name, fields)}")
        keys.append(key)
    paths = {key: locate(fields[key], folder) for key in keys}
    changed = {key: str(path) for key, path in paths.items()}
    if position is not None:
        for path in paths.values():
            check_readable(path)
        changed |= perturber.changes(position, fields | changed, paths)
    # Absolute paths differ between machines, so a history also holds what the dataset said.
    fields |= {ORIGINAL + key: fields[key] for key in changed} | changed


def unplayed_groups(
    gates: Iterable[Gate], rows: list[Fields], played: Collection[int | None]
) -> dict[str, list[str]]:
    """For each field of a `for each` gate, the dataset's groups in which no row is played."""
    unplayed = {}
    for name in {gate.for_each for gate in gates if gate.for_each}:
        groups = [group_of(name, row) for row in rows]
        missed = {group or NO_VALUE for group in groups}
        missed -= {groups[position] or NO_VALUE for position in played if position is not None}
        if missed and any(groups):
            unplayed[name] = sorted(missed)[:MOST_GROUPS]
    return unplayed


def _check_groups(load: Judging, rows: list[Row]) -> None:
    for name in load.group_by:
        groups = {group_of(name, row.fields) for row in rows}
        if groups == {None} and plain_name(name) not in BUILT_IN_GROUPS:
            known = [*rows[0].fields, *BUILT_IN_GROUPS]
            raise InputError(f"{load.dataset}: group_by: {unknown('field', name, known)}")
        if len(groups) > MOST_GROUPS:
            raise InputError(
                f"{load.dataset}: group_by: {name} has more than the limit of {MOST_GROUPS:,} values"
            )
