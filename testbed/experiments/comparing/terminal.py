"""Comparisons, drift, repeats, trends and matches, for a terminal of 80 columns or more."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from testbed.experiments.comparing.changes import Change, Reading
from testbed.experiments.comparing.compare import Comparison
from testbed.experiments.comparing.drift import Drift
from testbed.experiments.comparing.match import Matches
from testbed.experiments.comparing.repeats import Repeats
from testbed.experiments.comparing.saved import LeftOut
from testbed.experiments.comparing.trend import Point, Trend
from testbed.report.tables import verdict_text
from testbed.report.text import UNMEASURED, counted, format_metric, plain

_FINDINGS = {
    "worse": ("WORSE", "bold red"),
    "better": ("better", "bold green"),
    "changed": ("changed", "bold"),
    "unclear": ("unclear", "yellow"),
    "small": ("small", "dim"),
    "noise": ("within noise", "dim"),
    "untested": ("not tested", "dim"),
}
_VERDICTS = {"regression": "bold red", "no_regression": "bold green", "inconclusive": "bold yellow"}
_TREND_METRICS = {"success_rate": "success", "latency_p95": "p95", "peak_memory": "memory"}


def new_table(left: Iterable[str], right: Iterable[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in left:
        table.add_column(plain(header), overflow="fold")
    for header in right:
        table.add_column(plain(header), justify="right", overflow="fold")
    return table


def print_list(console: Console, lines: Iterable[str], heading: str | None = None) -> None:
    unique = dict.fromkeys(lines)
    if unique and heading:
        console.print(Text(f"\n{heading}", "bold"))
    for line in unique:
        console.print(plain(f"  - {line}"), soft_wrap=True)


def show(metric: str, reading: Reading) -> str:
    return format_metric(metric, reading.value, reading.at_least)


def _name(change: Change) -> str:
    return change.metric + (f" during {change.during}" if change.during else "")


def _moved(change: Change) -> str:
    return (
        f"{_name(change)} {show(change.metric, change.baseline)} to {show(change.metric, change.candidate)}"
    )


def _row(change: Change) -> tuple[Text, str, str, Text, str]:
    p = "" if change.p is None or change.p > 0.2 else "<0.001" if change.p < 0.001 else f"{change.p:.3f}"
    before, after = (show(change.metric, side) for side in (change.baseline, change.candidate))
    return plain(_name(change)), before, after, Text(*_FINDINGS[change.finding]), p


def _untested(changes: Iterable[Change]) -> list[str]:
    names: dict[str, list[str]] = {}
    for change in changes:
        if change.reason:
            names.setdefault(change.reason, []).append(change.metric)
    return [f"{', '.join(dict.fromkeys(metrics))}: not tested, as {why}" for why, metrics in names.items()]


def print_comparison(comparison: Comparison, console: Console) -> None:
    runs = len(comparison.seeds)
    console.print()
    console.print(plain(f"baseline   {comparison.baseline}", "bold"))
    console.print(plain(f"candidate  {comparison.candidate}", "bold"))
    console.print(f"{comparison.requests} requests paired, over {runs} seed{'s' * (runs != 1)}")
    for condition in dict.fromkeys(change.condition for change in comparison.changes):
        table = new_table([condition], ["baseline", "candidate", "difference", "p"])
        for change in comparison.changes:
            if change.condition == condition and (
                change.baseline.floor or change.candidate.floor or change.metric == "success_rate"
            ):
                table.add_row(*_row(change))
        console.print()
        console.print(table)
    shown = [c for c in comparison.changes if comparison.requests and (c.baseline.floor or c.candidate.floor)]
    notes = _untested(shown)
    if any(change.finding == "unclear" for change in comparison.changes):
        notes.append("unclear: it came in bursts, too few to tell from chance; --repeat 5 settles more")
    print_list(console, comparison.notes + notes, "Notes")
    worse = [f"{c.condition}: {_moved(c)}" for c in comparison.changes if c.finding == "worse"]
    print_list(console, comparison.broken + worse, "Worse")
    print_list(console, comparison.obstacles, "Why there is no verdict")
    because = {
        "regression": "the candidate is worse",
        "no_regression": "nothing that was tested is worse beyond the noise",
        "inconclusive": "more runs are needed" if comparison.comparable else "the runs are not comparable",
    }[comparison.verdict]
    verdict = comparison.verdict.upper().replace("_", " ")
    console.print(Text.assemble("\n", (verdict, _VERDICTS[comparison.verdict]), f": {because}"))


def print_drift(drift: Drift, console: Console) -> None:
    console.print(
        plain(f"card   {drift.run} ({drift.condition}), at {drift.tested_rate:.3g} requests/s", "bold")
    )
    busiest = "" if drift.busiest_rate is None else f", at up to {drift.busiest_rate:.3g}/s"
    console.print(plain(f"field  {counted(drift.requests, 'request')}{busiest}", "bold"))
    table = new_table([""], ["card", "field", "difference", "p"])
    for change in drift.changes:
        name, card, field, finding, p = _row(change)
        if ends := drift.board_ranges.get(change.metric):
            card += f" ({' to '.join(format_metric(change.metric, end) for end in ends)})"
        table.add_row(name, card, field, finding, p)
    console.print()
    console.print(table)
    if drift.periods:
        table = new_table(["from (UTC)"], ["requests", "replies", "p95", "worse"])
        for period in drift.periods:
            readings = {change.metric: change.candidate for change in period.changes}
            cells = (show(name, readings.get(name, Reading())) for name in ("reply_rate", "latency_p95"))
            worse = ", ".join(change.metric for change in period.changes if change.finding == "worse")
            table.add_row(period.name, f"{period.requests:,}", *cells, Text(worse, "bold red"))
        console.print()
        console.print(table)
    print_list(console, drift.notes + _untested(drift.changes), "Notes")
    print_list(console, drift.broken + [_moved(c) for c in drift.changes if c.finding == "worse"], "Worse")
    print_list(console, drift.obstacles, "Why there is no verdict")
    first = next((change.during for change in drift.worse if change.during), None)
    style, because = {
        "drift": (
            "bold red",
            "the field is worse than the card" + f", first in the period from {first}" * bool(first),
        ),
        "no_drift": ("bold green", "nothing that was tested is worse beyond the noise"),
        "inconclusive": ("bold yellow", "the log cannot be held to this card"),
    }[drift.verdict]
    console.print(Text.assemble("\n", (drift.verdict.upper().replace("_", " "), style), f": {because}"))


def print_repeats(repeats: Repeats, console: Console) -> None:
    for condition, spreads in repeats.conditions.items():
        table = new_table([condition], ["mean", "95% interval", "least", "most", "runs"])
        for metric, spread in spreads.items():
            ends = " to ".join(format_metric(metric, end) for end in spread.interval or ()) or UNMEASURED
            mean, least, most = (show(metric, one) for one in (spread.mean, spread.least, spread.most))
            table.add_row(metric, mean, ends, least, most, str(spread.runs))
        console.print()
        console.print(table)
    console.print()
    for run in repeats.runs:
        why = f"left out, as {run.left_out}" if run.left_out else "; ".join(run.failed_gates)
        console.print(Text.assemble(f"seed {run.seed}  ", verdict_text(run.verdict), "  ", plain(why)))
    passed = sum(run.verdict == "pass" for run in repeats.runs)
    console.print(
        Text.assemble("\n", verdict_text(repeats.verdict), f": {passed} of {len(repeats.runs)} runs passed")
    )


def print_trend(trend: Trend, console: Console) -> None:
    for series in trend.series:
        console.print()
        console.print(plain(f"{series.name}: {series.profile or 'no profile'} ({series.condition})", "bold"))
        table = new_table(["started (UTC)", "run", "verdict"], [*_TREND_METRICS.values(), "drift"])
        for point in series.points:
            cells = (show(metric, point.metrics[metric]) for metric in _TREND_METRICS)
            label = plain(" ".join(filter(None, (point.run, point.version))))
            table.add_row(
                f"{point.started:%Y-%m-%d %H:%M}", label, verdict_text(point.verdict), *cells, _drift(point)
            )
        console.print(table)
        for point in series.points:
            lines = [*point.broken, *(f"{_moved(change)}, {change.finding}" for change in point.drift)]
            if point.untested and point is not series.points[0]:
                lines.append(f"not tested, as {point.untested}")
            print_list(console, [f"{point.run}: {line}" for line in lines])
    _print_left_out(trend.left_out, console)


def _drift(point: Point) -> Text:
    if point.broken or any(change.finding == "worse" for change in point.drift):
        return Text(*_FINDINGS["worse"])
    return (
        Text(*_FINDINGS["better"]) if point.drift else Text(UNMEASURED if point.untested else "none", "dim")
    )


def print_matches(matches: Matches, console: Console) -> None:
    asked = matches.profile.phrase or "your profile"
    if not matches.rankings:
        console.print(plain(f"No system here has a usable test at least as hard as {asked}.", "bold"))
    for ranking in matches.rankings:
        console.print()
        console.print(plain(f"{ranking.application} systems for {asked}", "bold"))
        console.print(f"Ranked by their gates, then by {ranking.ranked_by}.")
        by_score = ranking.ranked_by == "suitability"
        table = new_table(["", "system", "gates"], [*_TREND_METRICS.values(), *["suitability"] * by_score])
        for entry in ranking.entries:
            gates = Text("none") if entry.verdict == "no gates" else verdict_text(entry.verdict)
            cells = [show(metric, entry.metrics[metric]) for metric in _TREND_METRICS]
            cells += [UNMEASURED if entry.suitability is None else str(entry.suitability)] * by_score
            table.add_row(str(entry.rank), plain(entry.system), gates, *cells)
        console.print(table)
        for entry in ranking.entries:
            console.print(plain(f"{entry.rank}. {entry.system}: {', '.join(entry.runs)}"), soft_wrap=True)
            lines = [
                f"tested on {entry.tested} ({entry.condition})",
                f"tags: {', '.join(entry.tags) or 'none'}",
            ]
            print_list(console, [*lines, *(f"FAILED: {text}" for text in entry.failures), *entry.cautions])
        print_list(console, ranking.notes, "Notes")
    _print_left_out(matches.left_out, console)


def _print_left_out(runs: list[LeftOut], console: Console) -> None:
    print_list(console, [f"{one.run}: {'; '.join(one.reasons)}" for one in runs], "Left out")
