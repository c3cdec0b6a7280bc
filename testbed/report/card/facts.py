"""What the card says of a run, in words that need no manual."""

from testbed.plan import REFERENCE, SEVERE
from testbed.report import words
from testbed.report.card.rollout import is_stressful
from testbed.report.saved_run import SavedRun
from testbed.report.text import counted, metric_of
from testbed.scoring.reasons.phrases import UNKNOWN
from testbed.scoring.result import ConditionResult
from testbed.spec.quantities import format_duration
from testbed.spec.topology import DEVICE

# Findings that only restate the table. Any other kind is a defect, and comes first.
_ROUTINE = ("fault_outcomes", "silent_failures", "fault_idle", "errors")
_ROWS = {
    "wer": "Word error rate",
    "quality": "Task score",
    "silent_failure_rate": "Wrong, with no warning",
    "ttft_p95": "First word, 19 in 20 within",
    "latency_p50": "Typical wait",
    "latency_p95": "Wait, 19 in 20 within",
    "recovery_time": "Recovery after a fault",
    "lost_writes": "Records lost",
    "peak_memory": "Device memory, peak",
    "bytes_per_request": "Data per request",
    "energy_per_request": "Energy per request (est.)",
}
QEMUS = ("ttft_p95", "latency_p50", "latency_p95", "recovery_time", "peak_memory", "energy_per_request")
_MOST_ROWS = 8
# Left out, in this order, where there are too many.
_SPARED = ("latency_p50", "quality", "bytes_per_request")
_NOTE_RANKS = {"rescored": 0, "emulated": 0, "within_range": 0, "slower_host": 0, "plan": 0, "recovery": 2}
_SHOWN_ELSEWHERE = ("few_samples", "perturbed", "unchecked")


def any_checked(run: SavedRun) -> bool:
    """Whether answers were held to anything, beyond arriving."""
    return any(load.score for condition in run.played.values() for load in condition.loads.values())


def are_checked(run: SavedRun) -> bool:
    """Whether every success may be called a right answer."""
    return any_checked(run) and not any(condition.unchecked for condition in run.played.values())


def judging(run: SavedRun) -> str:
    where = "" if are_checked(run) else " where one is expected"
    ways = (
        f"arrives within {format_duration(load.deadline)}"
        + (f" and scores {load.correct} by “{load.score}”{where}" if load.score else ", and is not checked")
        for load in run.result.conditions[run.focus].loads.values()
    )
    return "; or ".join(dict.fromkeys(ways))


def metric_rows(run: SavedRun) -> dict[str, str]:
    played = run.played.values()
    rows = {
        metric: label
        for metric, label in _ROWS.items()
        if any(c.metrics.get(metric) is not None or metric in c.at_least for c in played)
    }
    if all(c.metrics["quality"] == c.metrics["success_rate"] for c in played):
        rows.pop("quality", None)
    if not any_checked(run):
        rows.pop("silent_failure_rate", None)
    for metric in _SPARED:
        if len(rows) > _MOST_ROWS:
            rows.pop(metric, None)
    return rows


def battery(condition: ConditionResult) -> str:
    """How long the device that runs down first would last, by estimate."""
    estimates = [site.energy for site in condition.sites.values() if site.group == DEVICE and site.energy]
    hours = [estimate.battery_hours for estimate in estimates if estimate.battery_hours is not None]
    return f"battery ~{float(f'{min(hours):.2g}'):g} h" if hours else ""


def headline(run: SavedRun) -> str:
    condition = run.result.conditions[run.focus]
    if not condition.requests:
        return "No request was played."
    where = "Under stress" if is_stressful(run.plan.conditions[run.focus]) else "With no limits or faults"
    got = "a right answer in time" if are_checked(run) else "a reply in time, right or not"
    if any_checked(run) and not are_checked(run):
        got = "a reply in time that was right or unchecked"
    share = metric_of(condition, "success_rate")
    line = f"{where}, {share} of {counted(condition.requests, 'request')} got {got}"
    met = {name: scores for name, scores in condition.during.items() if scores.requests}
    if met:
        worst = min(met, key=lambda name: met[name].metrics["success_rate"] or 0)
        line += f"; in the worst fault, {metric_of(met[worst], 'success_rate')}"
    if group := condition.worst_group:
        scores = condition.groups[group.field][group.value]
        line += f"; in the worst subgroup, {metric_of(scores, 'success_rate')}"
    if run.focus != SEVERE and SEVERE in run.played:
        line += f"; under severe stress, {metric_of(run.played[SEVERE], 'success_rate')}"
    return line + "."


def cautions(run: SavedRun) -> list[str]:
    """Doubts and notes, those that most change the reading first."""
    result = run.result
    doubts = [f"not to be trusted: {line}" for line in words.remark_lines(result.doubts)]
    notes = sorted(result.notes, key=lambda note: _NOTE_RANKS.get(note.kind, 1))
    if all(gate.metric != "quality_retention" for gate in result.gates):  # Only a gate puts it on the card.
        notes = [note for note in notes if note.kind != "retention"]
    lines = list(dict.fromkeys(note.text for note in notes if note.kind not in _SHOWN_ELSEWHERE))
    if run.played and not any_checked(run):
        lines.insert(0, "answers were not checked, as the test data gives no expected ones")
    elif unchecked := sum(condition.unchecked for condition in run.played.values()):
        answers = unchecked + sum(condition.checked for condition in run.played.values())
        lines.insert(
            0, f"{unchecked} of {answers} answers had no expected one, and count as successes unchecked"
        )
    if result.arm_check is not None and result.arm_check.status != "ran":
        lines.insert(0, "it was not shown to run on ARM")
    return [*doubts[:1], *lines, *doubts[1:]]


def observed(run: SavedRun) -> list[str]:
    """How it failed, the gravest first."""
    found = [
        finding
        for finding in run.result.findings
        if finding.kind not in ("outcomes", "recovery")
        and (finding.kind not in _ROUTINE or finding.condition != REFERENCE or run.focus == REFERENCE)
    ]
    found.sort(key=lambda f: (_ROUTINE.index(f.kind) if f.kind in _ROUTINE else -1, f.condition != run.focus))
    reasons = (gate.why[0] for gate in run.result.gates if gate.why and gate.condition == run.focus)
    causes = {
        reason.kind: reason.text.partition(". That ")[0] for reason in reasons if reason.kind != UNKNOWN
    }
    lines = [
        *list(causes.values())[:2],
        *(line.removeprefix(f"{run.focus}: ") for line in words.remark_lines(found)),
    ]
    condition = run.result.conditions[run.focus]
    if not any(scores.requests for scores in condition.during.values()):
        return [*lines, "no request met a fault, so its handling of one is untested"]
    if not any(finding.kind == "fault_outcomes" and finding.condition == run.focus for finding in found):
        return [*lines, "every request made during a fault succeeded by the normal path"]
    return lines
