"""A deployed service's log, as requests with the outcomes that a run would have given them."""

import json
import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlsplit

import numpy as np

from testbed.errors import InputError
from testbed.grading.replies import Reply
from testbed.history.requests import RequestEvent
from testbed.scoring.outcomes import REFUSALS, Outcome
from testbed.scoring.recording.tables import Table
from testbed.spec.arrivals import Replay
from testbed.spec.load import Load
from testbed.spec.requests import PLACEHOLDER
from testbed.spec.rules import Rule
from testbed.workload.arrivals.replies import ReplyReader, headers_of, reply_fields
from testbed.workload.arrivals.routes import request_of, route_of
from testbed.workload.arrivals.trace import LEAST_DATE, read_requests
from testbed.workload.datasets.rows import Row
from testbed.workload.protocols import PROTOCOLS
from testbed.workload.workload import Fields

_CLIENT_LEFT = (0, 499)
_COLUMNS = {"at": "f8", "latency": "f8", "outcome": "u1", "marked": "?", "paused": "f8", "by_standby": "?"}


@dataclass(frozen=True)
class FieldLog:
    requests: Table  # In order of time, with the columns that rates and latencies read.
    is_dated: bool
    has_waits: bool
    unseen_rules: set[str]  # `fallback` or `declined`, where the log lacks something that one looks at.
    notes: list[str]


class _Kind:
    """The requests of one load."""

    def __init__(self, load: Load) -> None:
        self.load = load
        step = PROTOCOLS[load.as_steps()[0].protocol].as_http(load.as_steps()[0])
        has_body = any(body is not None for body in (step.json_body, step.form, step.files, step.body))
        method = step.method or ("POST" if has_body else "GET")
        path = urlsplit(step.url).path or "/"
        self.words = f"{method} {path}"
        self._only = (
            load.arrivals.only or "" if isinstance(load.arrivals, Replay) and load.arrivals.paths else None
        )
        # A gateway may have put more in front of the path, unless it is bare.
        parts = "[^/?]+".join(map(re.escape, PLACEHOLDER.split(path.rstrip("/"))[::2]))
        self._pattern = re.compile(rf"(?:{method})? {'[^?]*' * bool(parts)}{parts}/?(?:\?.*)?")
        self._rules = [*load.fallback, *load.declined]
        self._headers = [rule.header for rule in self._rules if rule.header]
        self._reads_json = any(rule.json_path for rule in self._rules)
        self._unseen = [rule for rule in self._rules if rule.status is None]

    def takes(self, route: str) -> bool:
        return self._pattern.fullmatch(route) is not None if self._only is None else self._only in route

    def judge(self, status: int, wait: float, fields: Fields) -> tuple[float, Outcome, bool]:
        """The latency, the outcome, and whether a fallback answered. Any answer passes for right."""
        is_marked = is_declined = False
        if self._rules:
            event: dict[str, Any] = {"status": status}
            event |= {"headers": headers_of(fields, self._headers)} if self._headers else {}
            event |= {"body": json.dumps(fields, default=str)} if self._reads_json else {}
            reply = Reply(cast(RequestEvent, event))
            self._unseen = [rule for rule in self._unseen if not reply.has_place_of(rule)]
            is_marked, is_declined = (
                reply.carries(_loggable(r)) for r in (self.load.fallback, self.load.declined)
            )
        if status in _CLIENT_LEFT or wait > self.load.deadline:
            return min(wait, self.load.deadline), Outcome.TIMEOUT, False
        if is_declined or status in REFUSALS:
            return wait, Outcome.DECLINED, False
        if status >= 300:
            return wait, Outcome.ERROR, False
        return wait, Outcome.FALLBACK if is_marked else Outcome.OK, is_marked

    @property
    def unseen_rules(self) -> set[str]:
        return {
            rule
            for rule in ("fallback", "declined")
            if any(m in self._unseen for m in getattr(self.load, rule))
        }


def _loggable(rules: list[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.body is None and rule.service is None]


def read_field_log(logs: Sequence[Replay], loads: Sequence[Load], read_reply: ReplyReader) -> FieldLog:
    """With `only`, what it keeps is judged by the first load, unless it is another's."""
    kinds, numbers = list(map(_Kind, loads)), array("d")
    notes: list[str] = []
    others: Counter[str] = Counter()
    unfinished = 0
    for log in logs:
        for moment, _, _, row in read_requests(log, notes.append):
            request = request_of(row.fields)
            route = request and (route_of(request) or request)
            kind = next((kind for kind in kinds if route is None or kind.takes(route)), None)
            if kind is None and not log.only:
                name = (route or "").partition("?")[0].strip()[:80]
                others[name if name in others or len(others) < 1000 else "others"] += 1
                continue
            fields = reply_fields(row.fields)
            status, wait = read_reply(Row(row.place, fields))
            if status is None or 100 <= status < 200 or 300 <= status < 400:
                unfinished += 1
            else:
                numbers.extend((moment, *(kind or kinds[0]).judge(status, wait, fields)))
    sought = " or ".join(kind.words for kind in kinds)
    if not numbers:
        raise InputError(f"{logs[0].trace}: {_why_empty(logs[0], sought, others, unfinished)}")
    read_reply.check_options()
    if others:
        notes.append(f"Requests other than {sought} are left out: {others.total():,}. --only chooses others.")
    if unfinished:
        notes.append(f"Redirects, and rows with no status, are left out: {unfinished:,}.")
    columns = np.frombuffer(numbers).reshape(-1, 4)
    requests = np.zeros(len(columns), list(_COLUMNS.items()))
    for name, values in zip(_COLUMNS, columns[np.argsort(columns[:, 0], kind="stable")].T, strict=False):
        requests[name] = values
    unseen = {rule for kind in kinds for rule in kind.unseen_rules}
    has_waits = not np.isnan(requests["latency"]).all()
    return FieldLog(requests, bool(requests["at"][0] >= LEAST_DATE), has_waits, unseen, notes)


def _why_empty(log: Replay, sought: str, others: Counter[str], unfinished: int) -> str:
    if unfinished:
        return "no request has a final status; a column for it is named like `status`"
    if not others:
        return f"no row records a request{f' that holds {log.only!r}' * bool(log.only)}"
    commonest = ", ".join(name for name, _ in others.most_common(3))
    return f"no row records {sought}, which the run played; choose with --only, from such as {commonest}"
