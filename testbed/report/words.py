"""The sentences that every report shares, so that they all say the same."""

from collections.abc import Iterable, Iterator

from testbed.plan import REFERENCE, STRESSED
from testbed.report.text import clipped, counted, interval_of, metric_of
from testbed.scoring.device_result import SiteResult
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult, FaultResult, GateResult, Result, Suitability
from testbed.scoring.verdict import failed_starts
from testbed.spec.quantities import format_duration, format_size


def because(result: Result) -> str:
    """The reason for the verdict."""
    if result.status != "complete":
        return (
            "the run was interrupted" if result.status == "interrupted" else "the testbed or its host failed"
        )
    if result.doubts and result.verdict != "fail":
        return "the testbed cannot vouch for this run, so the system is not judged"
    reasons = [f"the system could not start in {name}" for name in failed_starts(result)]
    if result.arm_check is not None and result.arm_check.status == "failed":
        reasons.append(result.arm_check.summary)
    verdicts = [gate.verdict for gate in result.gates]
    gates = counted(len(verdicts), "gate")
    if "fail" in verdicts:
        reasons.append(f"{verdicts.count('fail')} of {gates} failed")
    if reasons:
        return "; ".join(reasons) + ", and that rests on nothing in doubt" * bool(result.doubts)
    if "inconclusive" in verdicts:
        return f"{verdicts.count('inconclusive')} of {gates} could not be judged"
    passed = (
        f"{len(verdicts)} of {gates} passed" if verdicts else "the run finished, and had no gates to meet"
    )
    faults = [fault for condition in result.conditions.values() for fault in condition.faults]
    return passed + ", but no fault met any traffic" * tested_nothing(faults)


def tested_nothing(faults: list[FaultResult]) -> bool:
    return bool(faults) and not any(fault.met_traffic for fault in faults)


def remark_lines(remarks: Iterable[Remark]) -> list[str]:
    """What several conditions share is said once."""
    places: dict[str, dict[str, None]] = {}
    for remark in remarks:
        places.setdefault(remark.text, {}).update({remark.condition: None} if remark.condition else {})
    return [f"{', '.join(names)}: {text}" if names else text for text, names in places.items()]


def gate_label(gate: GateResult) -> str:
    label = gate.text if gate.condition == STRESSED else f"{gate.condition}: {gate.text}"
    return label if gate.group is None else f"{label} (worst: {gate.group})"


def why_lines(gate: GateResult) -> list[str]:
    return [f"{reason.text}." for reason in gate.why]


def score_caveats(score: Suitability, briefly: bool = False) -> list[str]:
    """What must be said wherever the score is."""
    caveats = [] if score.trusted else ["not to be trusted"]
    caveats += [f"{counted(score.failed_gates, 'gate')} failed"] if score.failed_gates else []
    caveats += ["capped at the success rate"] if score.ceiling < score.mean else []
    if missing := score.unmeasured:
        names = ", ".join(name.replace("_", " ") for name in missing)
        caveats.append(
            f"{f'{len(missing)} of 5 parts' if briefly and len(missing) > 1 else names} unmeasured"
        )
    return caveats


def score_line(score: Suitability) -> str:
    caveats = "; ".join(score_caveats(score))
    purpose = "" if score.application == "other" else f" for {score.application}"
    return f"{score.score} of 100{purpose}" + (f" ({caveats})" if caveats else "")


def worst_group_line(condition: ConditionResult, longest_name: int = 200) -> str | None:
    if (worst := condition.worst_group) is None:
        return None
    scores = condition.groups[worst.field][worst.value]
    interval = interval_of(scores, "success_rate")
    name = f"{clipped(worst.field, longest_name)}={clipped(worst.value, longest_name)}"
    return (
        f"{name}: {metric_of(scores, 'success_rate')} of"
        f" {counted(scores.requests, 'request')} succeeded{f' ({interval})' if interval else ''},"
        f" against {metric_of(condition, 'success_rate')} overall"
    )


def worst_groups(result: Result) -> list[str]:
    lines = {name: worst_group_line(condition) for name, condition in result.conditions.items()}
    return [
        f"{name}: {line}" for name, line in lines.items() if line and (name != REFERENCE or len(lines) == 1)
    ]


def methods(result: Result) -> Iterator[str]:
    """How devices were emulated and answers judged."""
    sites: dict[str, dict[str, None]] = {}
    loads: dict[str, None] = {}
    for name, condition in result.conditions.items():
        for site in first_copies(condition):
            if site.methods:
                sites.setdefault(_site(site), {})[name] = None
        for load_name, load in condition.loads.items():
            right = (
                f"scored by {load.score}, right at {load.correct}"
                if load.score
                else "not scored, as no row has `expected`"
            )
            if condition.requests:
                loads[f"{load_name}: deadline {format_duration(load.deadline)}; answers {right}"] = None
    for text, names in sites.items():
        yield f"{', '.join(names)}: {text}"
    yield from loads
    if result.arm_check is not None:
        yield f"ARM check {result.arm_check.status}: {result.arm_check.summary}"


def first_copies(condition: ConditionResult) -> list[SiteResult]:
    """One site to stand for each set of copies."""
    sites: dict[str, SiteResult] = {}
    for site in condition.sites.values():
        sites.setdefault(site.group, site)
    return list(sites.values())


def _site(site: SiteResult) -> str:
    facts = [
        site.hardware,
        site.memory and format_size(site.memory),
        site.cores and counted(site.cores, "core"),
        (site.slowdown or 1) > 1 and f"{site.slowdown:.3g} times slower than the host",
    ]
    how = "".join(f"\n{name.replace('_', ' ')}: {words}" for name, words in site.methods.items())
    return f"{site.group} is {', '.join(str(fact) for fact in facts if fact)}{how}"
