"""An emulated run beside the same run on the real board."""

from pydantic import BaseModel
from rich.console import Console
from rich.text import Text

from testbed.experiments.comparing.changes import Reading, compared_metrics
from testbed.experiments.comparing.terminal import new_table, print_list, show
from testbed.plan import STRESSED
from testbed.report.tables import verdict_text
from testbed.report.text import format_metric, plain
from testbed.scoring.remark import Prose
from testbed.scoring.result import Result, Verdict
from testbed.spec.metrics import METRICS

_PLACES = {None: Text(), True: Text("inside", "green"), False: Text("OUTSIDE", "bold red")}


class Row(BaseModel):
    metric: str
    emulated: Reading
    board: Reading
    likely_range: tuple[float, float] | None  # Where the emulated run said that the board's would lie.
    ratio: float | None = None  # The board's over the emulated, where both are known and trusted.
    is_in_range: bool | None = None


class GateRow(BaseModel):
    text: str
    emulated: Verdict
    board: Verdict


class SideBySide(BaseModel):
    format: int = 1
    emulated: Verdict
    board: Verdict
    rows: list[Row]
    gates: list[GateRow]
    distrust: list[Prose]  # Why the figures are not held against each other.
    cautions: list[Prose]


def side_by_side(emulated: Result, board: Result, cautions: list[str]) -> SideBySide:
    distrust = []
    for side, result in (("emulated", emulated), ("on the board", board)):
        distrust += [f"{side}: {doubt.text}" for doubt in result.doubts]
        if (played := result.conditions[STRESSED]).status != "complete":
            distrust.append(f"{side}: {played.detail or 'the system did not start'}")
        elif played.emulated:
            distrust.append(f"{side}: its times are qemu's; leave out `arm: full`")
    ours, theirs = emulated.conditions[STRESSED], board.conditions[STRESSED]
    rows = []
    for metric in compared_metrics():
        row = Row(
            metric=metric,
            emulated=Reading.of(metric, [ours]),
            board=Reading.of(metric, [theirs]),
            likely_range=ours.board_ranges.get(metric),
        )
        predicted, real = row.emulated.value, row.board.value
        if predicted and real is not None and not distrust and METRICS[metric].unit != "share":
            row.ratio = round(real / predicted, 3)
            row.is_in_range = row.likely_range and row.likely_range[0] <= real <= row.likely_range[1]
        if row.emulated.floor or row.board.floor or metric == "success_rate":
            rows.append(row)
    gates = [
        GateRow(text=one.text, emulated=one.verdict, board=other.verdict)
        for one, other in zip(emulated.gates, board.gates, strict=True)
    ]
    return SideBySide(
        emulated=emulated.verdict,
        board=board.verdict,
        rows=rows,
        gates=gates,
        distrust=distrust,
        cautions=cautions,
    )


def print_side_by_side(both: SideBySide, console: Console) -> None:
    table = new_table([STRESSED], ["emulated", "likely range", "board", "ratio", ""])
    for row in both.rows:
        likely = " to ".join(format_metric(row.metric, end) for end in row.likely_range or ())
        table.add_row(
            row.metric,
            show(row.metric, row.emulated),
            likely,
            show(row.metric, row.board),
            "" if row.ratio is None else f"{row.ratio:.2f}",
            _PLACES[row.is_in_range],
        )
    gates = new_table([""], ["emulated", "board"])
    for gate in (*both.gates, GateRow(text="the run", emulated=both.emulated, board=both.board)):
        gates.add_row(plain(gate.text), verdict_text(gate.emulated), verdict_text(gate.board))
    console.print("", table, "", gates)
    print_list(console, both.distrust, "Not to be trusted, so no ratio is given")
    print_list(console, both.cautions, "Notes")
