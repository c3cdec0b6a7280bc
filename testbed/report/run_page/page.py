"""Writes `report.html`."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from testbed.report import tables
from testbed.report.rendering import render
from testbed.report.run_page.failures import Failure, sample_failures
from testbed.report.run_page.gauges import Samples
from testbed.report.run_page.timeline import Timeline, timeline
from testbed.report.saved_run import SavedRun
from testbed.scoring.recording.tables import Table

_LAST_LINES = 20
_MOST_LAST_LOGS = 8


@dataclass(frozen=True)
class Played:
    requests: Table
    timeline: Timeline
    failures: list[Failure]


def report_html(run: SavedRun) -> str:
    unfinished = [name for name, c in run.result.conditions.items() if c.status != "complete"]
    return render(
        "report.html",
        run=run,
        tables=tables,
        played=dict(_played(run)),
        last_lines={name: _last_lines(run, name) for name in unfinished},
    )


def _played(run: SavedRun) -> Iterator[tuple[str, Played]]:
    for name in run.played:
        recording = run.recordings[name]
        chart = timeline(recording, Samples(run.folder, name))
        yield name, Played(recording.requests.table, chart, sample_failures(run.folder, recording))


def _last_lines(run: SavedRun, name: str) -> dict[str, list[str]]:
    """How each service's log ends, in a condition that did not finish."""
    logs = {}
    for service in run.plan.conditions[name].services:
        with suppress(ValueError):
            logs[service] = [line for _, line in deque(run.folder.read_log(name, service), _LAST_LINES)]
    return dict([item for item in logs.items() if item[1]][:_MOST_LAST_LOGS])
