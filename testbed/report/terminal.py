"""The summary of a run, for a terminal of 80 columns or more."""

from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from testbed.report import tables
from testbed.report.strip import legend
from testbed.report.text import plain
from testbed.scenario.plan import STRESSED
from testbed.scenario.quantities import format_duration, format_size
from testbed.scoring.device_result import SiteResult
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult, Result

_MOST_REMARKS = 20


def print_summary(result: Result, console: Console) -> None:
    title = f"{result.name}: {result.profile.phrase}" if result.profile.phrase else result.name
    console.print()
    console.print(plain(title, "bold"))
    played = [(name, condition) for name, condition in result.conditions.items() if condition.requests]
    if played:
        console.print(tables.metrics_table(played))
    stressful = [(name, c) for name, c in played if c.faults] or played[-1:]
    _print_timelines(stressful, console, with_faults=True)
    _section(console, "How it was measured", _bullets(list(_methods(result))))
    _section(console, "Findings", _remarks(result.findings))
    _section(console, "Notes", _remarks(result.notes))
    _section(console, "Gates", tables.gates_table(result.gates) if result.gates else None)
    _section(console, "Why these numbers are not to be trusted", _remarks(result.doubts))
    console.print()
    console.print(Text.assemble(tables.verdict_text(result.verdict), ": ", plain(_because(result))))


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
        console.print(_bullets([f"{result.name}: {_because(result)}{doubts}{arm}"]))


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


def _section(console: Console, heading: str, body: RenderableType | None) -> None:
    if body is not None:
        console.print()
        console.print(Text(heading, "bold"))
        console.print(Padding(body, (0, 0, 0, 2), expand=False))


def _bullets(lines: Sequence[str]) -> Table | None:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row("-", plain(line.rstrip(), lines=True))
    return table if lines else None


def _remarks(remarks: Sequence[Remark]) -> Table | None:
    """What several conditions share is said once."""
    places: dict[str, list[str]] = {}
    for remark in remarks:
        places.setdefault(remark.text, []).extend([remark.condition] if remark.condition else [])
    lines = [f"{', '.join(names)}: {text}" if names else text for text, names in places.items()]
    if len(lines) > _MOST_REMARKS:
        lines[_MOST_REMARKS:] = [f"and {len(lines) - _MOST_REMARKS} more, in result.json"]
    return _bullets(lines)


def _methods(result: Result) -> Iterator[str]:
    sites: dict[str, list[str]] = {}
    loads: dict[str, None] = {}
    for name, condition in result.conditions.items():
        for site in condition.sites.values():
            if site.methods:
                sites.setdefault(_site(site), []).append(name)
        for load_name, load in condition.loads.items():
            right = (
                f"scored by {load.score}, right at {load.correct}"
                if load.score
                else "not scored, as no row has `expected`"
            )
            if condition.requests:
                loads[f"{load_name}: deadline {format_duration(load.deadline)}; answers {right}"] = None
    for text, names in sites.items():
        yield f"{', '.join(dict.fromkeys(names))}: {text}"
    yield from loads
    if result.arm_check is not None:
        yield f"ARM check {result.arm_check.status}: {result.arm_check.summary}"


def _site(site: SiteResult) -> str:
    facts = [
        site.hardware,
        site.memory and format_size(site.memory),
        site.cores and f"{site.cores} core{'s' * (site.cores != 1)}",
        site.slowdown and f"{site.slowdown:.3g} times slower than the host",
    ]
    methods = "".join(f"\n{name.replace('_', ' ')}: {how}" for name, how in site.methods.items())
    return f"{site.group} is {', '.join(str(fact) for fact in facts if fact)}{methods}"


def _because(result: Result) -> str:
    if result.status != "complete":
        return (
            "the run was interrupted" if result.status == "interrupted" else "the testbed or its host failed"
        )
    if result.doubts:
        return "the testbed cannot vouch for this run, so the system is not judged"
    reasons = [
        f"the system could not start in {name}"
        for name, condition in result.conditions.items()
        if condition.status == "start_failed"
    ]
    if result.arm_check is not None and result.arm_check.status == "failed":
        reasons.append(result.arm_check.summary)
    verdicts = [gate.verdict for gate in result.gates]
    gates = f"{len(verdicts)} gate{'s' * (len(verdicts) != 1)}"
    if "fail" in verdicts:
        reasons.append(f"{verdicts.count('fail')} of {gates} failed")
    if reasons:
        return "; ".join(reasons)
    if "inconclusive" in verdicts:
        return f"{verdicts.count('inconclusive')} of {gates} could not be judged"
    return f"{len(verdicts)} of {gates} passed" if verdicts else "the run finished, and had no gates to meet"
