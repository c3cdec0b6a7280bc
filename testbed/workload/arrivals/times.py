"""Finds a trace's column of times, and reads each as seconds."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from testbed.errors import InputError
from testbed.spec.arrivals import Replay
from testbed.spec.fields import plain_name
from testbed.spec.quantities import SECONDS
from testbed.spec.suggest import unknown
from testbed.workload.datasets.headings import split_heading

USUAL_COLUMNS = (
    *("timestamp", "@timestamp", "time", "datetime", "ts", "created_at", "timestamp_ms", "time_ms"),
    *("time_local", "time_iso8601", "msec", "startutc", "start_time", "starteddatetime"),
)
# Public traces whose makers state the unit, by their columns: Mooncake's, and BurstGPT.
_PUBLISHED_UNITS = {
    frozenset({"timestamp", "input_length", "output_length", "hash_ids"}): "ms",
    frozenset({"timestamp", "model", "request tokens", "response tokens", "log type"}): "s",
}
# 20240501181758, with or without its seconds or their fraction. No recent time since 1970 has this form.
_COMPACT = re.compile(r"(20\d{6})(\d{4}(?:\d\d)?)(?:(?<=\d{14})(?:\.(\d+)|(\d{3})))?")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_ACCESS_LOGS = re.compile(rf"\[?(\d\d)/((?i:{'|'.join(_MONTHS)}))/(\d{{4}})[: ]([\d:.]+) ?([+-][\d:]+)?\]?")
_NGINX_MSEC = re.compile(r"\d{10}(?:\.\d{1,3})?")  # Seconds since 1970, despite its name.
# No time since 1970 in one of these units could be mistaken for one in the next.
_EPOCH_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))


def column_of(replay: Replay, names: Collection[str]) -> str:
    found = {plain_name(name): name for name in names}
    if replay.column is not None:
        if plain_name(replay.column) not in found:
            raise InputError(f"{replay.trace}: {unknown('column', replay.column, names)}")
        return found[plain_name(replay.column)]
    candidates = [found[name] for name in USUAL_COLUMNS if name in found]
    candidates += [name for name in names if "_".join(split_heading(name, SECONDS)[0]) in USUAL_COLUMNS]
    if not candidates and len(names) != 1:
        listed = ", ".join(names)[:200]
        raise InputError(f"{replay.trace}: say with `column` which holds the times; it has {listed}")
    return next(iter(candidates or names))


def unit_of(replay: Replay, column: str, row: Mapping[str, object]) -> float | None:
    """In seconds, if the scenario, the column's name or the trace's makers state it."""
    plain = set(map(plain_name, row))
    if column == "msec" and _NGINX_MSEC.fullmatch(str(row[column])):
        return SECONDS[replay.unit or "s"]
    published = next((unit for columns, unit in _PUBLISHED_UNITS.items() if columns <= plain), "")
    return SECONDS.get(replay.unit or split_heading(column, SECONDS)[1].lower() or published)


@lru_cache(maxsize=64)  # A busy log has each second many times over.
def seconds_of(text: str, unit: float) -> float | None:
    text = text.strip()
    is_dated_if_large = unit >= 1e-3  # In finer units, a few hours are a large number too.
    if is_dated_if_large and (compact := _COMPACT.fullmatch(text)):
        date, clock, fraction, milliseconds = compact.groups()
        text = f"{date}T{clock:0<6}.{fraction or milliseconds or 0}"
    elif logged := _ACCESS_LOGS.fullmatch(text):
        day, month, year, clock, zone = logged.groups("")
        text = f"{year}-{_MONTHS.index(month.lower()) + 1:02}-{day}T{clock}{zone}"
    with suppress(ValueError):
        number = float(text)
        if is_dated_if_large:
            unit = next((factor for least, factor in _EPOCH_UNITS if number >= least), unit)
        return number * unit if math.isfinite(number * 1e9) else None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.replace("/", "-"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
