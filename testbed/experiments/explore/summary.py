"""Sums up what an explorer has been told."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from testbed.experiments.explore.criteria import first_cause, is_firm, metric_of
from testbed.experiments.explore.explorer import Explorer
from testbed.experiments.explore.moves import Moves
from testbed.experiments.explore.result import Cell, CellState, Exploration, Failure
from testbed.experiments.explore.shrinking import Case, Steps
from testbed.experiments.explore.subject import steadying
from testbed.experiments.explore.trials import STARTS, Played, Step
from testbed.experiments.series import slug
from testbed.faults.kinds import KINDS
from testbed.plan import STRESSED
from testbed.report.text import counted
from testbed.scoring.result import Verdict
from testbed.spec.quantities import format_duration

_HARM = {
    STARTS: "the system does not start",
    "crashes": "a service crashes",
    "lost_writes": "acknowledged writes are lost",
    "duplicate_writes": "writes are doubled",
    "silent_failure_rate": "wrong answers are given with no warning",
    "recovery_time": "answers do not return to normal in time",
    "reply_rate": "requests go unanswered",
}
_MOST_IN_DOUBT = 0.5


def summarise(explorer: Explorer, seconds: float) -> Exploration:
    played, failures = explorer.played, []
    names: dict[Case, str] = {}
    for case in explorer.failures():
        failures.append(failure := _failure(explorer, case, list(names.values())))
        names[case] = failure.name
    judged = {each.trial.schedule.steps for each in played if _is_judged(each)}
    verdict, reason = _verdict(explorer, failures)
    return Exploration(
        name=explorer.plan.name,
        seed=explorer.plan.seed,
        verdict=verdict,
        reason=reason,
        gates=explorer.criteria.gates,
        failures=failures,
        coverage=list(_coverage(explorer, names)),
        trials=len(played),
        trials_in_doubt=sum(each.ruling.is_in_doubt for each in played),
        schedules=dict(sorted(Counter(map(len, judged)).items())),
        trial_seconds=round(sum(each.ruling.played for each in played), 1),
        seconds=round(seconds, 1),
        notes=list(dict.fromkeys(_notes(explorer))),
    )


def _is_judged(played: Played) -> bool:
    return played.trial.purpose != "scout" and not played.ruling.is_in_doubt


def words_for(moves: Moves, step: Step) -> str:
    spec = moves.spec_of(step)
    return f"{spec.noun} on {spec.target}" + f" ({', '.join(spec.details)})" * bool(spec.details)


def story(moves: Moves, steps: Steps) -> str:
    told = [f"{words_for(moves, s)} at {s.at:g} s for {format_duration(s.lasts)}" for s in steps]
    return " and ".join(told) or "no fault"


def _failure(explorer: Explorer, case: Case, taken: list[str]) -> Failure:
    best, moves, metric = case.best, explorer.moves, metric_of(case.gate)
    assert best is not None
    steps, last = best.schedule.steps, best.failures[-1]
    stem = slug(
        "-".join([metric, *("-".join(moves[step].cell) for step in steps)] if steps else ["no-fault", metric])
    )
    name = next(n for n in (stem, *(f"{stem}-{i}" for i in range(2, len(taken) + 2))) if n not in taken)
    measured = last.ruling.broken[case.gate]
    harm = _HARM.get(metric, "a gate is missed")
    evidence = " ".join(measured.split()) if case.gate == STARTS else f"`{case.gate}` fails, at {measured}"
    others = (
        " and ".join(words_for(moves, step) for step in culprits)
        for culprits in _explained(explorer, case)
        if culprits and {step.move for step in culprits} != {step.move for step in steps}
    )
    return Failure(
        name=name,
        sentence=f"With {story(moves, steps)}, {harm}: {evidence.rstrip('.')}.",
        file=f"failures/{name}.yaml",
        report=f"runs/{last.trial.number}/report.html",
        gate=case.gate,
        measured=measured,
        timeline=list(map(moves.entry, steps)),
        duration=best.schedule.duration,
        failed=len(best.failures),
        replays=best.replays,
        is_shrunk=not case.is_open,
        is_a_race=case.is_a_race,
        found_after=case.lead.ended,
        also=list(dict.fromkeys(others)),
    )


def _explained(explorer: Explorer, case: Case) -> Iterator[Steps]:
    """The faults of each trial that failed as the case does, and that had none to spare."""
    for each in explorer.played:
        gates, steps = [*each.ruling.broken, *each.ruling.unfinished], each.trial.schedule.steps
        if gates and len(explorer.culprits(case, steps, first_cause(gates)) or ()) == len(steps):
            yield steps


def _coverage(explorer: Explorer, names: dict[Case, str]) -> Iterator[Cell]:
    moves = explorer.moves
    broke: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for case, name in names.items():
        for step in (step for culprits in _explained(explorer, case) for step in culprits):
            broke[moves[step].cell][name] = None
    trials: Counter[tuple[str, str]] = Counter()
    states: dict[tuple[str, str], set[CellState]] = defaultdict(set)
    tried = set()
    for each in explorer.played:
        ruling, steps = each.ruling, each.trial.schedule.steps
        trials.update({moves[step].cell for step in steps})
        is_clear = bool(ruling.held) and not (ruling.doubts or ruling.broken or ruling.unfinished)
        for step, has_touched in zip(steps, ruling.behaviour.touched, strict=False):
            states[moves[step].cell].add(
                "in doubt" if not is_clear else "held" if has_touched else "met nothing"
            )
            tried |= {step.move} if _is_judged(each) else set()
    for lead in _unconfirmed(explorer):  # Whatever else held there.
        states |= {moves[step].cell: {"in doubt"} for step in lead.trial.schedule.steps}
    order: list[CellState] = ["held", "met nothing", "in doubt"]
    cells = dict.fromkeys(move.cell for move in moves.by_name.values())
    for cell in sorted(cells, key=lambda cell: list(KINDS).index(cell[0])):
        ways = {name for name, move in moves.by_name.items() if move.cell == cell}
        yield Cell(
            fault=cell[0],
            target=cell[1],
            state="broke" if broke[cell] else next((s for s in order if s in states[cell]), "not tried"),
            trials=trials[cell],
            ways=len(ways),
            ways_tried=len(ways & tried),
            failures=list(broke[cell]),
        )


def _verdict(explorer: Explorer, failures: list[Failure]) -> tuple[Verdict, str]:
    if failures:
        return "fail", f"found {counted(len(failures), 'failure')}"
    played = explorer.played
    judged = [each for each in played if _is_judged(each)]
    doubts = Counter(text for each in played for text in list(each.ruling.doubts.values())[:1])
    why = "".join(f": {text}" for text, _ in doubts.most_common(1))
    if not any(not each.trial.schedule.steps for each in judged):
        return "inconclusive", f"no trial without a fault could be vouched for{why}"
    if not explorer.moves.by_name:
        return "inconclusive", "no fault is in play"
    if not any(each.trial.schedule.steps for each in judged):
        return "inconclusive", f"no trial with a fault could be vouched for{why}"
    if (doubted := sum(each.ruling.is_in_doubt for each in played)) > _MOST_IN_DOUBT * len(played):
        return "inconclusive", f"{doubted} of {len(played)} trials raised doubts, such as{why[1:]}"
    if unconfirmed := _unconfirmed(explorer):
        lead = _lead(explorer, unconfirmed[0])
        return "inconclusive", f"the budget ended before this could be confirmed: {lead}"
    if (never := _never_judged(explorer)) and not explorer.criteria.are_default:
        return "inconclusive", never[0]
    return "pass", "found nothing"


def _lead(explorer: Explorer, lead: Played) -> str:
    gate = first_cause(lead.ruling.broken)
    return f"with {story(explorer.moves, lead.trial.schedule.steps)}, `{gate}` failed"


def _unconfirmed(explorer: Explorer) -> list[Played]:
    """Leads that were neither proven nor replayed without failing."""
    unproven = [case for case in explorer.cases if case.best is None and case.is_open and not case.is_fading]
    leads = (*(case.lead for case in unproven), *explorer.leads)
    return [lead for lead in leads if lead.ruling.broken and not explorer.cases_like(lead)]


def _never_judged(explorer: Explorer) -> list[str]:
    rulings = [each.ruling for each in explorer.played]
    judged = {gate for ruling in rulings for gate in (*ruling.held, *ruling.broken)}
    reasons = {gate: reason for ruling in rulings for gate, reason in ruling.unjudged.items()}
    return [f"`{gate}` could never be judged: {why}" for gate, why in reasons.items() if gate not in judged]


def _notes(explorer: Explorer) -> Iterator[str]:
    criteria, moves, plan = explorer.criteria, explorer.moves, explorer.plan
    for case in explorer.cases:
        if case.best is None and case.lead.ruling.broken and case.is_fading:
            luck = "It did happen" if is_firm(case.gate) else "The host may have been busy"
            yield f"Once, {_lead(explorer, case.lead)}; replays did not bear it out. {luck}."
    yield from (f"Not yet confirmed: {_lead(explorer, lead)}." for lead in _unconfirmed(explorer))
    yield from (f"{text}." for text in _never_judged(explorer))
    yield from (note for each in explorer.played for note in each.ruling.notes)
    if criteria.left_out:
        yield f"Gates on a named fault are left out: {'; '.join(criteria.left_out)}."
    if any(not fault.generated for fault in plan.conditions[STRESSED].faults):
        yield "The scenario's own timeline is not played."
    if steadying(plan):
        yield "An intermittent link is held steady, so that each schedule has only its own outages."
    if moves.lacks_toxiproxy:
        yield "Faults that need Toxiproxy were not tried, as it is not installed."
    if moves.unmet:
        yield f"`explore` names these, but no fault could be drawn for them: {', '.join(moves.unmet)}."
    kinds = Counter(kind for each in explorer.played for kind in each.ruling.doubts)
    for kind, count in kinds.most_common():
        example = next(e.ruling.doubts[kind] for e in explorer.played if kind in e.ruling.doubts)
        yield f"{counted(count, 'trial')} raised the doubt {kind}, as in: {example}."
