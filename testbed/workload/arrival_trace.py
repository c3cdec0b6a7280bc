"""Reads the times at which a real system's requests came."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from testbed.errors import InputError
from testbed.spec.arrivals import Replay
from testbed.spec.fields import plain_name
from testbed.spec.quantities import SECONDS
from testbed.spec.suggest import unknown
from testbed.workload.datasets import read_dataset
from testbed.workload.datasets.headings import split_heading

_USUAL_COLUMNS = (
    "timestamp",
    "@timestamp",
    "time",
    "datetime",
    "ts",
    "created_at",
    "timestamp_ms",
    "time_ms",
)
# 20240501181758, with or without its seconds or their fraction. No recent time since 1970 has this form.
_COMPACT = re.compile(r"(20\d{6})(\d{4}(?:\d\d)?)(?:(?<=\d{14})(?:\.(\d+)|(\d{3})))?")
# No time since 1970 in one of these units could be mistaken for one in the next.
_EPOCH_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
_SPREADSHEET_DAYS = (36_526, 54_789)  # The years 2000 to 2050.


class ArrivalTrace(NamedTuple):
    times: list[float]  # In order, from 0.

    @property
    def period(self) -> float:
        """It repeats after one average gap."""
        return self.times[-1] * len(self.times) / (len(self.times) - 1)

    @property
    def rate(self) -> float:
        return len(self.times) / self.period


def read_arrivals(replay: Replay) -> ArrivalTrace:
    rows = read_dataset(
        Path(replay.trace), [replay.column] if replay.column else _USUAL_COLUMNS, keep_case=True
    )
    column = _column(replay, list(rows[0].fields))
    unit = SECONDS.get(split_heading(column, SECONDS)[1].lower(), 1)
    moments = []
    for row in rows:
        if (moment := _seconds(value := row.fields.get(column), unit)) is None:
            raise InputError(
                f"{row.place}: {column} is {'missing' if value in (None, '') else repr(str(value)[:40])}, and"
                " must be a time such as 2024-05-01 18:17:03.98, or seconds such as 12.5"
            )
        moments.append(moment)
    if (first := _seconds(column, unit)) is not None:  # A bare list has no header.
        moments.append(first)
    moments.sort()
    if _SPREADSHEET_DAYS[0] < moments[0] < _SPREADSHEET_DAYS[1] and moments[-1] - moments[0] < 31:
        raise InputError(
            f"{replay.trace}: {moments[0]:g} may be a spreadsheet's count of days; save the times as"
            " 2024-05-01 18:17:03.98, or as seconds from 0"
        )
    if moments[-1] - moments[0] < 1e-6:
        raise InputError(f"{replay.trace}: needs at least two different times")
    return ArrivalTrace([moment - moments[0] for moment in moments])


def _column(replay: Replay, names: list[str]) -> str:
    found = {plain_name(name): name for name in names}
    if replay.column is not None:
        if plain_name(replay.column) not in found:
            raise InputError(f"{replay.trace}: {unknown('column', replay.column, names)}")
        return found[plain_name(replay.column)]
    candidates = [found[name] for name in _USUAL_COLUMNS if name in found]
    if not candidates and len(names) != 1:
        listed = ", ".join(names)[:200]
        raise InputError(f"{replay.trace}: say with `column` which holds the times; it has {listed}")
    return (candidates or names)[0]


def _seconds(value: object, unit: float) -> float | None:
    """`unit` is the one that the column's name gives, in seconds."""
    text = str(value).strip()
    is_dated_if_large = unit >= 1e-3  # In finer units, a few hours are a large number too.
    if is_dated_if_large and (compact := _COMPACT.fullmatch(text)):
        date, clock, fraction, milliseconds = compact.groups()
        text = f"{date}T{clock:0<6}.{fraction or milliseconds or 0}"
    with suppress(ValueError):
        number = float(text)
        if is_dated_if_large:
            unit = next((factor for least, factor in _EPOCH_UNITS if number >= least), unit)
        return number * unit if math.isfinite(number) else None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.replace("/", "-"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
