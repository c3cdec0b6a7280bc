"""`summary.md`: the run in brief, for a CI job's page or a pull request."""

from testbed.report import tables
from testbed.report.rendering import render
from testbed.report.saved_run import SavedRun


def summary_markdown(run: SavedRun) -> str:
    return render("summary.md.j2", run=run, metrics=tables.measured_metrics(run.played.values()))
