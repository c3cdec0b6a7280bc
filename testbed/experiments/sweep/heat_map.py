"""A sweep as a grid: the last key that varies makes the columns, and the others the rows."""

from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import Console
from rich.text import Text

from testbed.experiments.comparing.changes import direction
from testbed.experiments.comparing.terminal import new_table, print_list, show
from testbed.experiments.sweep.record import Found, Played, Record
from testbed.experiments.sweep.spec import Cell, describe
from testbed.report.tables import verdict_text
from testbed.report.text import plain
from testbed.spec.metrics import METRICS

# One hue from light to dark, so that it reads in greyscale. Darker is worse; with the ink for each.
SHADES = [
    ("#f2f6fb", "#000000"),
    ("#c5d9ee", "#000000"),
    ("#86b0d9", "#000000"),
    ("#346ba6", "#ffffff"),
    ("#12335e", "#ffffff"),
]


@dataclass(frozen=True)
class Square:
    run: Played | None
    value: str
    shade: tuple[str, str] | None  # None where there is no number to rank by.


@dataclass(frozen=True)
class Grid:
    corner: str
    across: str
    columns: list[str]
    rows: list[tuple[str, list[Square]]]
    legend: str


def _number(run: Played | None, metric: str) -> float | None:
    if run is None or not run.trusted or (run.emulated and METRICS[metric].unit != "share"):
        return None
    return run.metrics[metric].value if metric in run.metrics else None


def grid_of(record: Record, metric: str) -> Grid:
    cells = record.spec.cells()
    *down, across = record.spec.axes
    numbers = [n for cell in cells if (n := _number(record.latest(cell), metric)) is not None]
    # From zero, so that a trifling spread is not painted as a large one.
    top = max([*numbers, 1 if METRICS[metric].unit == "share" else 1e-9])

    def square(cell: Cell) -> Square:
        run = record.latest(cell)
        if run is None or not run.trusted or metric not in run.metrics:
            return Square(run, "not played" if run is None else "", None)
        number, value = _number(run, metric), show(metric, run.metrics[metric])
        if number is None:
            return Square(run, value, None)
        depth = 1 - number / top if direction(metric) > 0 else number / top
        return Square(run, value, SHADES[min(len(SHADES) - 1, int(depth * len(SHADES) + 1e-9))])

    rows: dict[tuple[str, ...], list[Square]] = {}
    for cell in cells:
        rows.setdefault(tuple(cell[key] for key in down), []).append(square(cell))
    legend = f"Darker is {'lower' if direction(metric) > 0 else 'higher'}."
    legend += " A lower bound, or an unmeasured or untrusted value, has no shade."
    labelled = [(" / ".join(values), squares) for values, squares in rows.items()]
    return Grid(" / ".join(down), across, record.spec.axes[across], labelled, legend)


def conclusion(record: Record, point: Found) -> str:
    search = record.spec.search
    assert search is not None
    span = f"from {search.text(search.low)} to {search.text(search.high)}"
    seen = [
        f"{verb} at {value}" for verb, value in (("passes", point.passes), ("fails", point.fails)) if value
    ]
    so_far = f"; so far it {' and '.join(seen)}" if seen else ""
    text = {
        "found": f"it {' and '.join(seen)}",
        "always_passes": f"no breaking point {span}: it passes at {point.passes or 'both ends'}",
        "always_fails": f"nothing passes {span}: it fails at {point.fails or 'both ends'}",
        "inconclusive": f"the search stopped, as {point.next} was inconclusive{so_far}",
        "searching": f"the search is unfinished{so_far}",
    }[point.status]
    return f"{describe(point.cell)}: " * bool(point.cell) + f"{search.key}: {text}"


def print_sweep(record: Record, metric: str, console: Console) -> None:
    console.print()
    if record.spec.search is not None:
        table = new_table([*record.spec.axes, record.spec.search.key, "verdict"], [metric])
        for run in record.runs:
            value = show(metric, run.metrics[metric]) if run.trusted and metric in run.metrics else ""
            table.add_row(*map(plain, run.cell.values()), verdict_text(run.verdict), value)
        console.print(table)
        console.print()
        for point in record.breaking_points:
            console.print(plain(conclusion(record, point), "bold"), soft_wrap=True)
    else:
        grid = grid_of(record, metric)
        console.print(plain(f"{record.name}: {metric} by {grid.across}", "bold"))
        table = new_table([grid.corner], grid.columns)
        for label, squares in grid.rows:
            table.add_row(plain(label), *map(_square_text, squares))
        console.print(table)
        if console.is_terminal:
            console.print(grid.legend)
    print_list(console, record.cautions, "Notes")


def _square_text(square: Square) -> Text:
    words = " ".join(filter(None, (square.value, square.run.verdict.upper() if square.run else "")))
    return Text(words, f"{square.shade[1]} on {square.shade[0]}" if square.shade else "")


def sweep_page(record: Record, metric: str) -> str:
    pages = Environment(
        loader=PackageLoader("testbed.experiments.sweep", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: plain(str(value)).plain,
    )
    return pages.get_template("sweep.html").render(
        record=record,
        metric=metric,
        grid=None if record.spec.search else grid_of(record, metric),
        conclusions=[conclusion(record, point) for point in record.breaking_points],
        describe=describe,
        show=show,
    )
