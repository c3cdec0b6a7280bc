"""An exploration for people and for CI: the terminal's table, the page, and JUnit."""

from rich.console import Console
from rich.text import Text

from testbed.experiments.comparing.terminal import new_table, print_list
from testbed.experiments.explore.result import Cell, Exploration, Failure
from testbed.report import rendering
from testbed.report.tables import verdict_text
from testbed.report.text import counted, plain

_STYLES = {"broke": "bold red", "held": "green", "not tried": "dim", "in doubt": "yellow"}
_FAULTS = {0: "no fault", 1: "one fault", 2: "two"}
_LEGEND = "Beside each: the ways that were tried, of those in play. A blank is not in play."


def extent(exploration: Exploration) -> str:
    """How much was tried."""
    schedules, cells = exploration.schedules, exploration.coverage
    sizes = ", ".join(f"{count} with {_FAULTS.get(size, size)}" for size, count in schedules.items())
    tried, ways = sum(cell.ways_tried for cell in cells), sum(cell.ways for cell in cells)
    return (
        f"{counted(sum(schedules.values()), 'schedule')}{f' ({sizes})' * bool(sizes)} in "
        f"{counted(exploration.trials, 'trial')}, of which {exploration.trials_in_doubt} raised doubts: "
        f"{exploration.trial_seconds:,.0f} s of load in {exploration.seconds:,.0f} s. "
        f"{tried} of the {ways} faults in play were tried."
    )


def recurrence(failure: Failure) -> str:
    unshrunk = "" if failure.is_shrunk else " The budget ended before it was fully shrunk."
    race = " It is a race: a moment earlier or later it held, so another run may pass." * failure.is_a_race
    return f"It failed in {failure.failed} of {counted(failure.replays, 'replay')}.{race}{unshrunk}"


def _grid(exploration: Exploration) -> tuple[list[str], dict[str, list[Cell | None]]]:
    cells = {(cell.fault, cell.target): cell for cell in exploration.coverage}
    targets = list(dict.fromkeys(target for _, target in cells))
    return targets, {fault: [cells.get((fault, target)) for target in targets] for fault, _ in cells}


def _cell_text(cell: Cell | None) -> Text:
    if cell is None:
        return Text()
    return Text(f"{cell.state} {cell.ways_tried}/{cell.ways}", _STYLES.get(cell.state, ""))


def print_exploration(exploration: Exploration, console: Console) -> None:
    console.print()
    targets, rows = _grid(exploration)
    by_target = dict(zip(targets, zip(*rows.values(), strict=True), strict=True))
    most = max(1, (console.width - 16) // 18)  # Or its columns would be folded.
    for first in range(0, len(targets), most):
        table = new_table(["fault", *(some := targets[first : first + most])], [])
        for fault, *cells in zip(rows, *(by_target[target] for target in some), strict=True):
            if any(cells):
                table.add_row(plain(fault), *map(_cell_text, cells))
        console.print(table, "")
    if targets:
        console.print(_LEGEND, soft_wrap=True)
    print_list(console, exploration.gates, "Held to")
    for failure in exploration.failures:
        console.print()
        console.print(plain(failure.sentence, "bold"), soft_wrap=True)
        console.print(
            plain(f"  {recurrence(failure)}\n  testbed run {exploration.folder}/{failure.file}", lines=True),
            soft_wrap=True,
        )
    print_list(console, exploration.notes, "Notes")
    console.print()
    console.print(
        verdict_text(exploration.verdict) + plain(f": {exploration.reason}. {extent(exploration)}"),
        soft_wrap=True,
    )


def render(template: str, exploration: Exploration) -> str:
    targets, rows = _grid(exploration)
    return rendering.render(
        template,
        __package__,
        exploration=exploration,
        extent=extent(exploration),
        recurrence=recurrence,
        targets=targets,
        rows=rows,
        legend=_LEGEND,
    )
