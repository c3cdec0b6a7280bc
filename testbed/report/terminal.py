"""The summary of a run, for a terminal of 80 columns or more."""

from collections.abc import Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from testbed.plan import STRESSED
from testbed.report import tables, words
from testbed.report.strip import legend
from testbed.report.text import plain
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult, Result, Suitability

_MOST_REMARKS = 20


def print_summary(result: Result, console: Console) -> None:
    title = f"{result.name}: {result.profile.label}" if result.profile.phrase else result.name
    console.print()
    console.print(plain(title, "bold"))
    played = [(name, condition) for name, condition in result.conditions.items() if condition.requests]
    if played:
        console.print(tables.metrics_table(played))
    stressful = [(name, c) for name, c in played if c.faults] or played[-1:]
    _print_timelines(stressful, console, with_faults=True)
    _section(console, "How it was measured", _bullets(list(words.methods(result))))
    _section(console, "Worst subgroup", _bullets(words.worst_groups(result)))
    _section(console, "Findings", _remarks(result.findings))
    _section(console, "Notes", _remarks(result.notes))
    _section(console, "Gates", tables.gates_table(result.gates) if result.gates else None)
    for gate in result.gates:
        _section(console, f"Why {words.gate_label(gate)} failed", _bullets(words.why_lines(gate)))
    _section(console, "Why these numbers are not to be trusted", _remarks(result.doubts))
    console.print()
    if result.suitability is not None:
        _print_score(result.suitability, console)
    console.print(Text.assemble(tables.verdict_text(result.verdict), ": ", plain(words.because(result))))


def print_side_by_side(results: list[Result], console: Console) -> None:
    """Compares each run's stressed condition, or its last if it has none."""
    columns = [(r.name, r.conditions.get(STRESSED) or list(r.conditions.values())[-1]) for r in results]
    console.print()
    console.print(tables.metrics_table(columns))
    _print_timelines([column for column in columns if column[1].requests], console, with_faults=False)
    console.print()
    console.print(tables.gates_side_by_side([(r.name, r.gates, r.verdict) for r in results]))
    console.print()
    for result in results:
        arm = f"; ARM check: {result.arm_check.summary}" if result.arm_check else ""
        doubts = "".join(f"; {doubt.text}" for doubt in result.doubts[:3])
        console.print(_bullets([f"{result.name}: {words.because(result)}{doubts}{arm}"]))
        first = [f"{words.gate_label(gate)}: {words.why_lines(gate)[0]}" for gate in result.gates if gate.why]
        if first:
            console.print(Padding(_bullets(first) or "", (0, 0, 0, 2), expand=False))


def _print_timelines(
    shown: Sequence[tuple[str, ConditionResult]], console: Console, with_faults: bool
) -> None:
    for name, condition in shown:
        console.print()
        console.print(plain(name, "bold"))
        console.print(tables.strip_table(condition))
        if condition is shown[-1][1] or with_faults:
            console.print(legend())
        if with_faults and condition.faults:
            console.print()
            console.print(tables.faults_table(condition))
        for load_name, load in condition.loads.items():
            if with_faults and load.steps:
                console.print()
                console.print(tables.steps_table(load_name, load))


def _section(console: Console, heading: str, body: RenderableType | None) -> None:
    if body is not None:
        console.print()
        console.print(plain(heading, "bold"))
        console.print(Padding(body, (0, 0, 0, 2), expand=False))


def _bullets(lines: Sequence[str]) -> Table | None:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row("-", plain(line.rstrip(), lines=True))
    return table if lines else None


def _remarks(remarks: Sequence[Remark]) -> Table | None:
    lines = words.remark_lines(remarks)
    if len(lines) > _MOST_REMARKS:
        lines[_MOST_REMARKS:] = [f"and {len(lines) - _MOST_REMARKS} more, in result.json"]
    return _bullets(lines)


def _print_score(score: Suitability, console: Console) -> None:
    parts = (
        f"{name.replace('_', ' ')} {d.score}" for name, d in score.dimensions.items() if d.score is not None
    )
    console.print(Text.assemble(("Suitability ", "bold"), words.score_line(score)))
    console.print(Text(", ".join(parts), "dim"))
    console.print()
