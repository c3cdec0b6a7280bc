"""Reads recorded links: Mahimahi, Sabre's JSON, the Irish CSV, and a field team's own CSV."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from io import StringIO
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from statistics import fmean, median

from testbed.errors import InputError
from testbed.plan import Condition
from testbed.spec.document import read_text
from testbed.spec.quantities import BITS_A_SECOND, SECONDS, format_duration, parse_bit_rate, parse_duration
from testbed.spec.traces import Trace, trace_key
from testbed.workload.datasets.headings import split_heading
from testbed.workload.datasets.rows import Row
from testbed.workload.datasets.table import read_table

LARGEST_TRACE = 32 * 2**20
_COLUMNS = {
    "time": ("time", "timestamp", "t"),
    "down": ("down", "download", "downlink"),
    "up": ("up", "upload", "uplink"),
    "rtt": ("rtt", "ping", "latency"),
}
_UNITS = {
    "time": list(SECONDS),
    "down": list(BITS_A_SECOND),
    "up": list(BITS_A_SECOND),
    "rtt": [unit for unit, seconds in SECONDS.items() if seconds <= 1],  # `rtt_min` is not in minutes.
}
_AVERAGES = ("avg", "average", "mean", "median")
_LIKE_RTT = re.compile(r"rtt(?!ime)|\bping|latency|delay|round ?trip")
_HEADINGS = [
    spelling.format(name, unit)
    for kind, names in _COLUMNS.items()
    for name in names
    for unit in _UNITS[kind]
    for spelling in ("{}", "{}{}", "{}_{}", "{} {}", "{} ({})", "{} [{}]")
] + ["dl_bitrate", "state"]
_CLOCK = re.compile(
    r"(?:(\d{4})[-./](\d\d)[-./](\d\d)[T _])?(\d\d?)[:.](\d\d)"
    r"(?:[:.](\d\d(?:\.\d+)?)|(?(1)|(?!)))\s*(Z|[-+][\d:]+)?"  # Seconds are optional only after a date.
)
_BARE_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?")

Sample = tuple[float, float, float | None]  # Time, rate and round trip.


def read_traces(condition: Condition) -> dict[str, Trace]:
    """Each trace that the condition's links and faults name."""
    traces = {}
    # Of two readings of one file, that with its round trips is kept.
    for files in sorted(set(condition.traces), key=lambda files: files.use_rtt):
        for direction in ("down", "up"):
            if (key := trace_key(files, direction)) is not None:
                trace = read_trace(path := Path(getattr(files, direction)), direction, files.use_rtt)
                if files.start >= trace.times[-1]:
                    length = format_duration(trace.times[-1])
                    raise InputError(f"{path}: `start` is past its end; it lasts {length}")
                traces[key] = trace.begun_at(files.start)
    return traces


def read_trace(path: Path, direction: str, use_rtt: bool = True) -> Trace:
    text = read_text(path, LARGEST_TRACE)
    start = text.lstrip()[:200]
    if not start:
        raise InputError(f"{path}: the trace is empty")
    if start[0] in "[{" or path.suffix.lower() == ".json":
        trace = _sabre(text, path)
    elif start.splitlines()[0].strip().isdecimal():
        trace = _mahimahi(text, path)
    else:
        rows = read_table(StringIO(text, newline=None), path, _HEADINGS, keep_case=True)
        trace = _table(list(rows), path, direction, use_rtt)
    if trace.times[-1] <= 0 or trace.mean_rate <= 0:
        raise InputError(f"{path}: the trace never carries anything; for that, use the profile `offline`")
    return trace


def _mahimahi(text: str, path: Path) -> Trace:
    times: list[float] = []
    for number, line in enumerate(text.splitlines(), start=1):
        if not (word := line.strip()):
            continue
        if not word.isdecimal() or len(word) > 10:
            raise InputError(f"{path}:{number}: {word[:40]!r} is not a whole number of ms from the start")
        if times and int(word) / 1000 < times[-1]:
            raise InputError(f"{path}:{number}: time goes backwards")
        times.append(int(word) / 1000)
    return Trace(times=times)


def _sabre(text: str, path: Path) -> Trace:
    """Its `latency_ms` is a constant and no measurement, so the link's own `rtt` stands."""
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list) or not items:
        raise InputError(f"{path}: expected a list of objects, each with a duration_ms and a bandwidth_kbps")

    def numbers(key: str) -> Iterator[float]:
        for place, item in enumerate(items, start=1):
            try:
                number = float(item[key])
            except (KeyError, TypeError, ValueError, OverflowError):
                number = -1
            if not 0 <= number < 1e12:
                raise InputError(f"{path}: item {place} needs a {key} that is a number, zero or more")
            yield number

    return Trace(
        times=list(accumulate(ms / 1000 for ms in numbers("duration_ms"))),
        rates=[kbit * 1000 for kbit in numbers("bandwidth_kbps")],
    )


def _table(rows: list[Row], path: Path, direction: str, use_rtt: bool) -> Trace:
    if not rows:
        raise InputError(f"{path}: no rows; a trace's header is like: time_s, down_kbps, up_kbps, rtt_ms")
    headings = {heading.lower(): heading for heading in rows[0].fields}
    time_column, rate_column = _column(rows[0], "time"), _column(rows[0], direction)
    rtt_column = _column(rows[0], "rtt") if use_rtt else None
    if bitrate := headings.get("dl_bitrate"):
        if direction == "up":
            raise InputError(f"{path} records no uplink capacity; write trace: {{down: FILE}}")
        # A zero while the phone was idle is no outage.
        state = headings.get("state", "")
        rows = [row for row in rows if row.fields.get(state) != "I" and row.fields[bitrate] != "-"]
        rate_column = bitrate, "kbit"
    elif use_rtt and rtt_column is None:
        _refuse_unread_rtt(rows[0], path)
    if time_column is None or rate_column is None:
        missing = "time" if time_column is None else direction
        raise InputError(
            f"{path}: no column for {missing}; a header is like: time_s, down_kbps, up_kbps, rtt_ms"
        )

    samples: list[Sample] = []
    for row in rows:
        time, rate = _cell(row, time_column, _parse_time), _cell(row, rate_column, parse_bit_rate)
        if samples and time < samples[-1][0]:
            raise InputError(f"{row.place}: time goes backwards")
        # A ping that got no answer leaves its cell empty.
        measured = rtt_column is not None and row.fields[rtt_column[0]] not in ("", "-")
        samples.append(
            (time, rate, _cell(row, rtt_column, parse_duration) if rtt_column and measured else None)
        )
    return _steps(samples, path)


def _column(row: Row, kind: str) -> tuple[str, str] | None:
    """The heading, and the unit that it gives."""
    found: dict[str, tuple[str, str]] = {}
    for heading in row.fields:
        words, unit = split_heading(heading, _UNITS[kind])
        found.setdefault(" ".join(word for word in words if word not in _AVERAGES), (heading, unit))
    return next((found[name] for name in _COLUMNS[kind] if name in found), None)


def _refuse_unread_rtt(row: Row, path: Path) -> None:
    for heading in row.fields:
        if _LIKE_RTT.search(" ".join(split_heading(heading, _UNITS["rtt"])[0])):
            raise InputError(
                f"{path}: the column {heading[:80]!r} may be the round trip; if so, name it like rtt_ms,"
                " and if not, write trace: {down: FILE, up: FILE, use_rtt: false}"
            )


def _cell(row: Row, column: tuple[str, str], parse: Callable[[str], float]) -> float:
    heading, unit = column
    text = row.fields[heading]
    try:
        return parse(f"{Decimal(text):f}{unit}" if _BARE_NUMBER.fullmatch(text) else text)
    except ValueError as error:
        first, second = ("kbps", "mbps") if parse is parse_bit_rate else ("s", "ms")
        hint = f", or put it in the heading, as in {heading}_{first} or {heading}_{second}"
        raise InputError(
            f"{row.place}: {heading}: {error}{hint if 'needs a unit' in str(error) else ''}"
        ) from error


def _parse_time(text: str) -> float:
    if (clock := _CLOCK.fullmatch(text)) is None:
        if re.search(r"\d[:/]\d", text):
            raise ValueError(f"write {text[:40]!r} as 2026-03-14 09:30:00, as 09:30:00, or in seconds")
        return parse_duration(text)
    year, month, day, hour, minute, second, zone = clock.groups()
    date = f"{year}-{month}-{day}" if year else "2000-01-01"
    return datetime.fromisoformat(f"{date}T{hour:0>2}:{minute}:{second or '00'}{zone or 'Z'}").timestamp()


def _steps(samples: list[Sample], path: Path) -> Trace:
    """Each sample holds until the next, and the last for the usual gap. Those of one instant are averaged."""
    starts, rates, rtts = [], [], []
    rtt = next((sample[2] for sample in samples if sample[2] is not None), None)
    for time, group in groupby(samples, key=lambda sample: sample[0]):
        together = list(group)
        rtt = next((sample[2] for sample in together if sample[2] is not None), rtt)
        starts.append(time - samples[0][0])
        rates.append(fmean(sample[1] for sample in together))
        rtts.append(rtt or 0)
    if len(starts) < 2:
        raise InputError(f"{path}: a trace needs rows at two different times or more")
    end = starts[-1] + median(later - earlier for earlier, later in pairwise(starts))
    return Trace(times=[*starts[1:], end], rates=rates, rtts=None if rtt is None else rtts)
