"""`junit.xml`: a case for each gate, and one for the verdict, so that CI is red whenever the exit code is."""

from typing import Literal, NamedTuple

from testbed.report import words
from testbed.report.rendering import render
from testbed.report.saved_run import GateRow, SavedRun


class Case(NamedTuple):
    group: str
    name: str
    problem: Literal["failure", "error"] | None  # An error is no judgement of the system.
    message: str
    details: list[str]
    why: list[str] = []


def junit_xml(run: SavedRun) -> str:
    result = run.result
    details = words.remark_lines(result.doubts) + words.remark_lines(result.findings) + run.notes
    verdict = Case("run", "verdict", _problem(result.verdict), words.because(result), details)
    cases = [*map(_gate, run.gates), verdict]
    seconds = sum(condition.duration for condition in run.played.values())
    return render("junit.xml.j2", run=run, cases=cases, seconds=seconds)


def _problem(verdict: str) -> Literal["failure", "error"] | None:
    return None if verdict == "pass" else "failure" if verdict == "fail" else "error"


def _gate(row: GateRow) -> Case:
    message = "; ".join(filter(None, [f"measured {row.value}", row.reason]))
    details = [row.warning] if row.warning else []
    return Case(row.condition, row.gate.text, _problem(row.verdict), message, details, row.why)
