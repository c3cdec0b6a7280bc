"""The summary's tables."""

from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from testbed.report.strip import strip_rows
from testbed.report.text import (
    UNMEASURED,
    board_range_of,
    format_metric,
    interval_of,
    metric_of,
    plain,
    value_of,
)
from testbed.report.words import gate_label
from testbed.scoring.outcomes import OUTCOMES
from testbed.scoring.result import ConditionResult, FaultResult, GateResult, LoadResult, Scores
from testbed.scoring.step_result import STEP_METRICS
from testbed.spec.metrics import METRICS

VERDICT_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
# The outcome rows already give these.
_SHOWN_AS_OUTCOMES = {f"{outcome}_rate" for outcome in OUTCOMES}
_WITH_BOARD_RANGES = ("latency_p50", "latency_p95", "ttft_p50", "ttft_p95")
_WITH_INTERVALS = ("success_rate", "latency_p95")
_MOST_FAULT_ROWS = 12


def _table(first: str, others: Iterable[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(plain(first), overflow="fold")
    for header in others:
        table.add_column(plain(header, lines=True), justify="right", overflow="fold")
    return table


def measured_metrics(conditions: Collection[Scores], with_outcomes: bool = False) -> list[str]:
    return [
        metric
        for metric in METRICS
        if (with_outcomes or metric not in _SHOWN_AS_OUTCOMES)
        and any(metric_of(condition, metric) != UNMEASURED for condition in conditions)
    ]


def metrics_table(columns: Sequence[tuple[str, ConditionResult]]) -> Table:
    table = _table("", (title + "\n(qemu's timing)" * c.emulated for title, c in columns))
    conditions = [condition for _, condition in columns]
    table.add_row("requests", *(str(c.requests) for c in conditions))
    for outcome in OUTCOMES:
        table.add_row(f"  {outcome}", *(_count(c, outcome) for c in conditions))
    for metric in measured_metrics(conditions):
        cells = [metric_of(condition, metric) for condition in conditions]
        table.add_row(metric, *cells, style="bold" if metric == "success_rate" else None)
        if metric in _WITH_INTERVALS and any(ends := [interval_of(c, metric) for c in conditions]):
            table.add_row("  95% interval", *ends, style="dim")
        if metric in _WITH_BOARD_RANGES and any(ends := [board_range_of(c, metric) for c in conditions]):
            table.add_row("  on the board", *ends, style="dim")
    return table


def _count(condition: ConditionResult, outcome: str) -> str:
    if not condition.requests or condition.metrics.get(f"{outcome}_rate", 0) is None:
        return UNMEASURED
    count = condition.outcomes[outcome]
    return f"{count} {format_metric('success_rate', count / condition.requests):>6}"


def faults_table(condition: ConditionResult) -> Table:
    headers = ["when", "ok", "f", "d", "W", "E", "T", "success", "to first\nfallback", "recovery"]
    table = _table("fault", headers)
    _add_faults(table, fault_rows(condition))
    return table


def fault_rows(condition: ConditionResult) -> list[tuple[str, str, Scores]]:
    """A name, a time and the numbers for each fault; where there are many, for each name."""
    if len(condition.faults) <= _MOST_FAULT_ROWS:
        return [(fault.name, _when(fault, condition.duration), fault) for fault in condition.faults]
    names = [fault.name for fault in condition.faults]
    return [(name, f"x{names.count(name)}", scores) for name, scores in condition.during.items()]


def group_rows(groups: dict[str, Scores]) -> list[tuple[str, str, Scores]]:
    """In the same form, the worst first."""
    ranked = sorted(groups.items(), key=lambda item: item[1].metrics["success_rate"] or 0)
    return [(value, "", scores) for value, scores in ranked]


def _add_faults(table: Table, rows: Sequence[tuple[str, str, Scores]]) -> None:
    for name, when, scores in rows:
        counts = (str(scores.outcomes[outcome]) for outcome in OUTCOMES)
        times = (metric_of(scores, m) for m in ("success_rate", "time_to_fallback", "recovery_time"))
        table.add_row(plain(name), when, *counts, *times)


def _when(fault: FaultResult, duration: float) -> str:
    if fault.end is None or fault.end > duration:
        return f"{round(fault.start, 1):g} s on"
    return f"{round(fault.start, 1):g}-{round(fault.end, 1):g} s"


def step_rows(load: LoadResult) -> list[tuple[str, str, Scores]]:
    return [(step.name, "", step) for step in load.steps]


def steps_table(name: str, load: LoadResult) -> Table:
    times = [m for m in STEP_METRICS if any(step.metrics[m] is not None for step in load.steps)]
    table = _table(f"{name}'s step", ["ok", "f", "d", "W", "E", "T", *times])
    for step in load.steps[:_MOST_FAULT_ROWS]:
        counts = (str(step.outcomes[outcome]) for outcome in OUTCOMES)
        table.add_row(plain(step.name), *counts, *(metric_of(step, metric) for metric in times))
    if more := len(load.steps[_MOST_FAULT_ROWS:]):
        table.caption = f"and {more} more, in result.json"
    return table


def strip_table(condition: ConditionResult) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=14, no_wrap=True, overflow="crop")
    table.add_column(no_wrap=True, overflow="crop")
    for label, marks in strip_rows(condition):
        table.add_row(plain(label), marks)
    return table


def verdict_text(verdict: str) -> Text:
    return Text(verdict.upper(), VERDICT_STYLES[verdict])


def gates_table(gates: Sequence[GateResult]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    table.add_column(justify="right", no_wrap=True)
    for gate in gates:
        label = plain(gate_label(gate))
        if gate.reason:
            label.append("\n").append(plain(gate.reason, "dim"))
        table.add_row(verdict_text(gate.verdict), label, value_of(gate))
    return table


def gates_side_by_side(columns: Sequence[tuple[str, Sequence[GateResult], str]]) -> Table:
    """Each column is a run's name, its gates and its verdict."""
    table = _table("gate", (name for name, _, _ in columns))
    cells = [{gate_label(gate): _gate_cell(gate) for gate in gates} for _, gates, _ in columns]
    for label in dict.fromkeys(label for column in cells for label in column):
        table.add_row(plain(label), *(column.get(label, Text(UNMEASURED)) for column in cells))
    table.add_row("verdict", *(verdict_text(verdict) for _, _, verdict in columns))
    return table


def _gate_cell(gate: GateResult) -> Text:
    return Text.assemble(value_of(gate), " ", verdict_text(gate.verdict))
