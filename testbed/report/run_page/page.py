"""Writes `report.html`."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from testbed.report import tables
from testbed.report.rendering import render
from testbed.report.run_page.opened import Opened, open_requests
from testbed.report.run_page.timeline import Timeline, timeline
from testbed.report.saved_run import SavedRun
from testbed.scoring.recording.tables import Table

_LAST_LINES = 20
_MOST_LAST_LOGS = 8
LARGEST = 2_900_000  # Bytes. A page that would be larger opens fewer requests.


@dataclass(frozen=True)
class Played:
    requests: Table
    timeline: Timeline
    slowest: list[Opened]
    failures: list[Opened]

    def halved(self) -> "Played":
        return replace(
            self, slowest=self.slowest[: (len(self.slowest) + 1) // 2], failures=self.failures[::2]
        )


def report_html(run: SavedRun) -> str:
    unfinished = [name for name, c in run.result.conditions.items() if c.status != "complete"]
    played, last_lines = dict(_played(run)), {name: _last_lines(run, name) for name in unfinished}
    while True:
        page = render("report.html", run=run, tables=tables, played=played, last_lines=last_lines)
        is_least = all(len(one.slowest) < 2 and len(one.failures) < 2 for one in played.values())
        if is_least or len(page.encode(errors="backslashreplace")) <= LARGEST:
            return page
        played = {name: one.halved() for name, one in played.items()}


def _played(run: SavedRun) -> Iterator[tuple[str, Played]]:
    for name in run.played:
        recording = run.recordings[name]
        reasons = (reason for gate in run.result.gates if gate.condition == name for reason in gate.why)
        chart = timeline(recording, {reason.service for reason in reasons if reason.service})
        yield name, Played(recording.requests.table, chart, *open_requests(run.folder, recording))


def _last_lines(run: SavedRun, name: str) -> dict[str, list[str]]:
    """How each service's log ends, in a condition that did not finish."""
    logs = {}
    for service in run.plan.conditions[name].services:
        with suppress(ValueError):
            logs[service] = [line for _, line in deque(run.folder.read_log(name, service), _LAST_LINES)]
    return dict([item for item in logs.items() if item[1]][:_MOST_LAST_LOGS])
