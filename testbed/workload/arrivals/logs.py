"""The rows of a trace, whatever its format, one at a time."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.spec.document import read_text
from testbed.workload.datasets import LARGEST_DATASET
from testbed.workload.datasets.json_rows import read_json
from testbed.workload.datasets.lines import lines_of, suffix_of
from testbed.workload.datasets.parquet import read_parquet
from testbed.workload.datasets.rows import Row, Say
from testbed.workload.datasets.table import read_table
from testbed.workload.datasets.workbook import read_workbook

# The common log format and those that extend it, whatever stands before the time or after the request.
_ACCESS = re.compile(r'\[(\d[^][]{15,40})\][^"]{0,200}"([A-Z]{3,10} [^ ]+?)(?: HTTP/[\d.]+)?"')
_LINES_TO_TELL_A_FORMAT = 200
REST = "rest_of_line"  # The field that holds what follows the request in such a log.


def read_log(path: Path, wanted: Collection[str], say: Say) -> Iterator[Row]:
    """Logs are named anything, so text is known by what it holds."""
    suffix = suffix_of(path)
    if suffix == ".parquet":
        return read_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, wanted, say, keep_case=True)
    if suffix == ".har":
        return _whole_json(path)
    lines = lines_of(path)
    start = list(islice(lines, _LINES_TO_TELL_A_FORMAT))
    if suffix in (".csv", ".tsv"):
        return read_table(chain(start, lines), path, wanted, say, keep_case=True)
    objects = [found for line in start if (found := _object(line))]
    is_json = suffix in (".json", ".jsonl", ".ndjson")
    if is_json and not (objects and objects[0] == _object(next(filter(str.strip, start)))):
        return _whole_json(path)
    if len(objects) == 1 and "log" in objects[0]:
        return _whole_json(path)
    if objects:
        return _json_lines(chain(start, lines), path, say, is_json)
    if any(map(_ACCESS.search, start)):
        return _access_lines(chain(start, lines), path, say)
    raise InputError(
        f"{path}: not an access log of nginx or Apache, JSON lines or HAR; a table's name must end in .csv,"
        " .tsv, .xlsx or .parquet"
    )


def _object(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line.lstrip("\ufeff")), dict):
            return value
    return None


def _json_lines(lines: Iterable[str], path: Path, say: Say, is_only_json: bool) -> Iterator[Row]:
    others = 0
    for number, line in enumerate(lines, 1):
        if (fields := _object(line)) is not None:
            yield Row(f"{path}:{number}", fields)
        elif line.strip() and is_only_json and line.endswith("\n"):  # A live log's last line may be cut.
            raise InputError(f"{path}:{number}: not valid JSON, or not one object")
        else:
            others += bool(line.strip())
    _say_left_out(others, path, say)


def _access_lines(lines: Iterable[str], path: Path, say: Say) -> Iterator[Row]:
    others = 0
    for number, line in enumerate(lines, 1):
        if found := _ACCESS.search(line):
            yield Row(
                f"{path}:{number}", {"time_local": found[1], "request": found[2], REST: line[found.end() :]}
            )
        else:
            others += bool(line.strip())
    _say_left_out(others, path, say)


def _say_left_out(lines: int, path: Path, say: Say) -> None:
    if lines:
        say(f"Lines of {path} that record no request are left out: {lines:,}.")


def _whole_json(path: Path) -> Iterator[Row]:
    for row in read_json(read_text(path, LARGEST_DATASET), path):
        log = row.fields.get("log")
        if isinstance(log, dict) and isinstance(log.get("entries"), list):
            yield from _har_entries(log["entries"], path)
        else:
            yield row


def _har_entries(entries: list[Any], path: Path) -> Iterator[Row]:
    for number, entry in enumerate(entries):
        place = f"{path}: entries[{number}]"
        if not isinstance(entry, dict) or not isinstance(request := entry.get("request"), dict):
            raise InputError(f"{place}: a HAR entry needs a `request`")
        # What the browser had at hand never reached a server.
        if str(request.get("url")).startswith("http") and not entry.get("_fromCache"):
            fields = {"method": request.get("method"), "url": request["url"]}
            yield Row(place, {"startedDateTime": entry.get("startedDateTime"), **fields, **_har_reply(entry)})


def _har_reply(entry: dict[str, Any]) -> dict[str, Any]:
    with suppress(LookupError, TypeError, AttributeError):
        response = entry["response"]
        headers = {str(header["name"]): header["value"] for header in response.get("headers", ())}
        return {"status": response["status"], "duration_ms": entry.get("time"), "resp_headers": headers}
    return {}
