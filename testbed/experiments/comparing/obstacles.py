"""What keeps two runs from being compared, and what needs no statistics to be seen."""

from collections.abc import Iterator, Sequence

from testbed.experiments.comparing.likeness import (
    condition_facts,
    conditions_key,
    differing,
    request_facts,
    system_key,
)
from testbed.experiments.comparing.saved import SavedRun, distrust
from testbed.spec.metrics import METRICS

RunPair = tuple[SavedRun, SavedRun]  # The baseline's, and the candidate's.

_MOVED_BY_SLOWNESS = ("timeout", "fallback", "declined", "error")
_NEVER_WANTED = [name for name, metric in METRICS.items() if metric.is_mishap]


def are_repeats(runs: Sequence[SavedRun]) -> bool:
    keys = {tuple((conditions_key(r, name), system_key(r, name)) for name in r.plan.conditions) for r in runs}
    return len(keys) == 1


def pair_runs(ours: Sequence[SavedRun], theirs: Sequence[SavedRun]) -> tuple[list[RunPair], list[str]]:
    """The trusted runs that share a seed, and why the others are left out."""
    left_out = [f"{run.path}: {why}" for run in (*ours, *theirs) if (why := distrust(run.result))]
    by_seed = [{run.plan.seed: run for run in side} for side in (ours, theirs)]
    shared = sorted(by_seed[0].keys() & by_seed[1].keys())
    if not shared:
        seeds = " against ".join(", ".join(map(str, sorted(side))) for side in by_seed)
        left_out.append(f"the seed differs ({seeds}), and with it the requests and outages; use one --seed")
    elif lone := sorted(by_seed[0].keys() ^ by_seed[1].keys()):
        left_out.append(f"only one side has seed {', '.join(map(str, lone))}")
    pairs = [(by_seed[0][seed], by_seed[1][seed]) for seed in shared]
    return [pair for pair in pairs if not any(distrust(run.result) for run in pair)], left_out


def unlike_requests(pair: RunPair, name: str) -> list[str]:
    facts = differing(*(request_facts(run, name) for run in pair))
    return [f"{name}: the {fact} differs, so they played other requests" for fact in facts]


def unlike_conditions(pairs: Sequence[RunPair], name: str) -> list[str]:
    ours, theirs = pairs[0]
    facts = differing(condition_facts(ours, name), condition_facts(theirs, name))
    found = [f"{name}: the {fact} differs, so a change may not be the system's" for fact in facts]
    if facts and (before := ours.plan.profile.phrase) != (after := theirs.plan.profile.phrase):
        found.append(f"{name}: the profile is {before or 'absent'!r} against {after or 'absent'!r}")
    played = [run.result.conditions[name] for pair in pairs for run in pair]
    if any(c.emulated and any(c.outcomes[outcome] for outcome in _MOVED_BY_SLOWNESS) for c in played):
        found.append(f"{name}: services were emulated by qemu, whose slowness may have caused the failures")
    return found


def cautions(pairs: Sequence[RunPair]) -> list[str]:
    found = []
    hosts = {(run.manifest.host.get("cpu"), run.manifest.host.get("cores")) for pair in pairs for run in pair}
    if len(hosts) > 1:
        found.append("they ran on hosts with different processors, which may explain a change in timing")
    if any((ours.manifest.format == 1) != (theirs.manifest.format == 1) for ours, theirs in pairs):
        found.append(
            "one side is from a release in which looking up a name took no time and never failed,"
            " which may explain a change; play that side again"
        )
    if any(
        (ours.manifest.run_id, ours.started) == (theirs.manifest.run_id, theirs.started)
        for ours, theirs in pairs
    ):
        found.append("both sides hold the very same run")
    return found


def newly_broken(pairs: Sequence[RunPair]) -> Iterator[str]:
    """What held in every run of the baseline, and fails in most of the candidate's."""
    checks = [(_checks(ours), _checks(theirs)) for ours, theirs in pairs]
    for check in checks[0][0]:
        held = all(before.get(check) for before, _ in checks)
        if held and sum(after.get(check) is False for _, after in checks) > len(checks) / 2:
            yield check


def newly_unjudged(pairs: Sequence[RunPair]) -> Iterator[str]:
    """Gates that passed in every run of the baseline, and that too few of the candidate's can vouch for."""
    sides = [[{(g.condition, g.text): g for g in run.result.gates} for run in pair] for pair in pairs]
    for key in sides[0][0]:
        held = all(key in before and before[key].verdict == "pass" for before, _ in sides)
        lost = [after[key] for _, after in sides if key in after and after[key].verdict != "pass"]
        unjudged = next((gate for gate in lost if gate.verdict == "inconclusive"), None)
        if held and unjudged and len(lost) > len(sides) / 2:
            yield f"{key[0]}: the gate `{key[1]}` passed, and can no longer be judged: {unjudged.reason}"


def _checks(run: SavedRun) -> dict[str, bool]:
    result = run.result
    checks = {
        f"{name}: the system no longer starts": condition.status == "complete"
        for name, condition in result.conditions.items()
        if condition.status in ("complete", "start_failed")
    }
    for name, condition in result.conditions.items():
        for metric in _NEVER_WANTED:
            if (count := condition.metrics.get(metric)) is not None:
                checks[f"{name}: {metric} is no longer 0"] = not count
    for gate in result.gates:
        if gate.verdict != "inconclusive":
            checks[f"{gate.condition}: the gate `{gate.text}` now fails"] = gate.verdict == "pass"
    if result.arm_check is not None and result.arm_check.status in ("ran", "failed"):
        checks["the ARM build no longer runs"] = result.arm_check.status == "ran"
    return checks
