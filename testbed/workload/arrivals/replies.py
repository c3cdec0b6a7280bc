"""What a row of a log records of the reply: its status, its headers and how long it took."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from testbed.errors import InputError
from testbed.spec.quantities import SECONDS, parse_duration
from testbed.spec.suggest import unknown
from testbed.workload.arrivals.logs import REST
from testbed.workload.datasets.headings import split_heading
from testbed.workload.datasets.rows import Row
from testbed.workload.workload import Fields

# As nginx, Apache, Caddy, Traefik, Envoy, Google Cloud, pino and HAR name them, without case or separators.
_STATUSES = ("status", "statuscode", "downstreamstatus", "responsecode", "httpstatus", "responsestatus")
_WAITS = ("requesttime", "duration", "latency", "responsetime", "elapsed", "elapsedtime", "timetaken", "took")
_NESTS = ("response", "res", "httprequest")
# The unit of a wait that has none, by its own name and by a field that gives its server away.
_KNOWN_UNITS = {
    ("request_time", "request_time"): "s",
    ("Duration", "DownstreamStatus"): "ns",
    ("duration", "resp_headers"): "s",
    ("duration", "response_flags"): "ms",
    ("responseTime", "res"): "ms",
}
_HEADER_PREFIXES = ("", "sent_http_", "upstream_http_", "downstream_")
_LAST_NUMBER = "last_number"  # It may be anything, so it is the wait only if its unit is given.
_ABSENT = (None, "", "-")

_CODE = re.compile(r"(0|[1-5]\d\d)(?:\.0+)?(?: \D*)?")
_STATUS = re.compile(r" (\d{1,3})\b")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_LABELLED = re.compile(r'(?<!\S)([A-Za-z_]\w*)=("[^"]*"|\S+)')
_ENVOY = re.compile(r" \d{1,3} [-A-Z,]+ \d+ \d+ (\d+) [-\d]+\b")
_WITH_UNIT = re.compile(
    r"(?<!\S)(?:(\d{1,5}\.\d{3})|(\d+(?:\.\d+)?(?:ms|s|us|µs)))(?!\S)"
)  # The first is nginx's.
_BARE = re.compile(r" \d{3} [-\d]+ +(\d+(?:\.\d+)?)\s*$")  # As Apache's %D, after the size.


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def reply_fields(fields: Fields) -> Fields:
    """The row's own, and beside them those that are nested, or that follow an access log's request."""
    if not isinstance(rest := fields.get(REST), str):
        nests = [
            value for name, value in fields.items() if isinstance(value, dict) and name.lower() in _NESTS
        ]
        return {name: value for nest in nests for name, value in nest.items()} | fields
    unquoted = _QUOTED.sub("", rest)
    found: Fields = {"status": status[1]} if (status := _STATUS.match(rest)) else {}
    if "=" in unquoted:
        found |= {name: value.strip('"') for name, value in _LABELLED.findall(rest)}
    if "rt" in found:
        found["request_time"] = found.pop("rt")
    elif envoy := _ENVOY.match(rest):
        found["duration_ms"] = envoy[1]
    elif timed := _WITH_UNIT.search(unquoted):
        found["request_time"] = timed[1] or timed[2]
    elif bare := _BARE.match(unquoted):
        found[_LAST_NUMBER] = bare[1]
    return found


def headers_of(fields: Fields, names: Iterable[str]) -> dict[str, str]:
    """Those of the reply that are asked for, by their names in lower case. One that was not sent is empty."""
    nested = fields.get("resp_headers")
    logged = {_key(name): value for name, value in (nested if isinstance(nested, dict) else fields).items()}
    found = {}
    for name in names:
        for key in (_key(prefix + name) for prefix in _HEADER_PREFIXES):
            if key in logged:
                value = logged[key][0] if isinstance(logged[key], list) and logged[key] else logged[key]
                found[name.lower()] = "" if value in _ABSENT else str(value)
    return found


class ReplyReader:
    """`column` names the wait, and `unit` is its unit, where a log's own names do not tell."""

    def __init__(self, column: str | None = None, unit: str | None = None) -> None:
        self._column, self._unit = column, unit
        self._layouts: dict[tuple[str, ...], tuple[str | None, str | None, str]] = {}
        self.has_waits = False

    def __call__(self, row: Row) -> tuple[int | None, float]:
        """Of a row of `reply_fields`. The wait is in seconds, or NaN."""
        fields = row.fields
        if (layout := self._layouts.get(names := tuple(fields))) is None:
            if len(self._layouts) > 1000:
                self._layouts.clear()
            layout = self._layouts[names] = self._layout(fields)
        status_name, wait_name, unit = layout
        status = _CODE.fullmatch(str(fields[status_name])) if status_name else None
        wait = fields[wait_name] if wait_name else None
        seconds = math.nan if wait in _ABSENT else self._seconds(wait, unit, row, wait_name)
        return int(status[1]) if status else None, seconds

    def check_options(self) -> None:
        if self._column is not None and not self.has_waits:
            names = dict.fromkeys(name for layout in self._layouts for name in layout)
            raise InputError(f"--wait: {unknown('column', self._column, names)}")
        if self._unit is not None and not self.has_waits:
            raise InputError("--unit: the log shows no times taken; name their column with --wait")

    def _layout(self, fields: Fields) -> tuple[str | None, str | None, str]:
        keys = {_key(name): name for name in fields}
        status = next((keys[key] for key in _STATUSES if key in keys), None)
        stems = {"".join(split_heading(name, SECONDS)[0]): name for name in fields}
        wanted = [*map(stems.get, _WAITS), self._unit and keys.get(_key(_LAST_NUMBER))]
        wanted = [keys.get(_key(self._column))] if self._column else wanted
        if (wait := next(filter(None, wanted), None)) is None:
            return status, None, ""
        known = next(
            (unit for (name, sign), unit in _KNOWN_UNITS.items() if name == wait and sign in fields), ""
        )
        return status, wait, self._unit or split_heading(wait, SECONDS)[1].lower() or known

    def _seconds(self, value: Any, unit: str, row: Row, name: str | None) -> float:
        self.has_waits = True
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            try:
                return parse_duration(value)
            except ValueError as error:
                raise InputError(f"{row.place}: {name}: {error}") from error
        if not unit:
            raise InputError(
                f"{row.place}: {name} is {number:g}; say in which unit, with --unit s, ms, us or ns"
            )
        return number * SECONDS[unit] if 0 <= number < math.inf else math.nan
