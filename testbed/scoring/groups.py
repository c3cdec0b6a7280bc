"""Splits a condition's requests by the values of dataset fields, and finds who is served worst."""

from collections.abc import Collection, Iterator

import numpy as np

from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.result import Scores, WorstGroup
from testbed.spec.fields import NO_VALUE


def split(recording: Recording, field: str) -> Iterator[tuple[str, Table]]:
    """In order of value. A load is left out if none of its rows has the field."""
    subgroups, requests = recording.subgroups, recording.requests.table
    column = subgroups.fields.index(field)
    values = [combination[column] for combination in subgroups.combinations]
    names = sorted({value or NO_VALUE for value in values})
    places = {name: place for place, name in enumerate(names)}
    has_field = np.array([value is not None for value in values], bool)[requests["group"]]
    kept = np.flatnonzero(np.isin(requests["load"], np.unique(requests["load"][has_field])))
    codes = np.array([places[value or NO_VALUE] for value in values], np.int32)[requests["group"][kept]]
    order = kept[np.argsort(codes, kind="stable")]
    counts = np.bincount(codes, minlength=len(names))
    for name, count, end in zip(names, counts, np.cumsum(counts), strict=True):
        if count:
            yield name.encode(errors="backslashreplace").decode(), requests.take(order[end - count : end])


def unplayed(recording: Recording, field: str, played: Collection[str]) -> list[str]:
    """The groups that exist, but sent no request."""
    condition = recording.condition
    known = set(recording.subgroups.unplayed.get(field, ()))
    built_in = {
        "load": {load.name for load in condition.loads},
        "site": {
            site for load in condition.loads for site in condition.sites_named(load.site) or [load.site]
        },
    }.get(field, set())
    if built_in.issuperset(played):  # Otherwise the dataset has a field of that name.
        known |= built_in
    return sorted(name.encode(errors="backslashreplace").decode() for name in known.difference(played))


def worst_group(groups: dict[str, dict[str, Scores]]) -> WorstGroup | None:
    """Of two with the same success, that with the lower quality, and then that with more evidence."""
    ranked = [
        (scores.metrics["success_rate"] or 0, scores.metrics["quality"] or 0, -scores.requests, field, value)
        for field, by_value in groups.items()
        for value, scores in by_value.items()
        if len(by_value) > 1
    ]
    return WorstGroup(field=min(ranked)[3], value=min(ranked)[4]) if ranked else None
