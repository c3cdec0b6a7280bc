"""Decides what is played next, and what the rulings amount to. It does no I/O, and reads no clock.

Telling it the trials of an earlier sitting, in their order, brings it to where that one was.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from testbed.experiments.explore.criteria import Criteria, first_cause
from testbed.experiments.explore.moves import Moves
from testbed.experiments.explore.search import Search
from testbed.experiments.explore.shrinking import Case, Replays, Steps
from testbed.experiments.explore.trials import STARTS, Played, Purpose, Schedule, Step, Trial
from testbed.plan import STRESSED, Plan

_ATTEMPTS = 3  # At a schedule whose trials end in doubt.
_MOST_OPEN_CASES, _MOST_TRIES_AT_A_CAUSE = 2, 3
_SEARCHING = ("single", "pair", "timing", "variation")


class Explorer:
    def __init__(self, plan: Plan, moves: Moves, search: Search | None = None) -> None:
        self.plan, self.moves, self.criteria = plan, moves, Criteria(plan.conditions[STRESSED])
        self._search = search or Search(plan, moves)
        self._quiet = Schedule(steps=(), duration=self.criteria.duration)
        self._replays = Replays()
        self.played: list[Played] = []
        self.cases: list[Case] = []
        self.leads: list[Played] = []  # They broke a gate, and no case has taken them up or explains them.
        self._again: list[Schedule] = []
        self._attempts: Counter[Steps] = Counter()
        self._purposes: Counter[Purpose] = Counter()
        self._running: set[int] = set()
        self._held_alone: set[str] = set()
        self._number = 0

    def next(self, fits: Callable[[float, bool], bool]) -> Trial | None:
        """`fits` says whether there is time for a duration, given whether it follows up a failure."""
        for purpose, schedule in self._candidates():
            if fits(schedule.duration, purpose not in _SEARCHING):
                spoilt = self._spoilt()
                trial = Trial(
                    number=self._number + 1,
                    purpose=purpose,
                    schedule=schedule,
                    timeline=list(map(self.moves.entry, schedule.steps)),
                    gates=[
                        gate
                        for gate in self.criteria.gates_for(bool(schedule.steps))
                        if purpose == "shrink" or gate not in spoilt
                    ],
                )
                self._take(trial)
                return trial
        return None

    def _candidates(self) -> Iterator[tuple[Purpose, Schedule]]:
        for opening in ("scout", "quiet"):
            if not self._purposes[opening]:
                yield opening, self._quiet
        for case in self.cases:
            yield from (("shrink", schedule) for schedule in case.wanted())
        if any(case.is_open and case.needs_calm for case in self.cases):
            return
        if self._spoilt().issuperset(self.criteria.gates):
            return
        for schedule in self._again:
            if not any(self._may_explain(case, schedule.steps) for case in self.cases):
                yield "again" if schedule.steps else "quiet", schedule
        if proposal := self._search.propose():
            purpose, steps = proposal
            yield purpose, Schedule(steps=steps, duration=self.criteria.time_to_search(self._clear(steps)))

    def _take(self, trial: Trial) -> None:
        self._number = max(self._number, trial.number)
        self._running.add(trial.number)
        self._purposes[trial.purpose] += 1
        if trial.purpose == "shrink":
            self._replays.running[trial.schedule] += 1
        elif trial.purpose in _SEARCHING:
            self._search.take(trial.purpose, trial.schedule.steps)
        elif trial.schedule in self._again:
            self._again.remove(trial.schedule)

    def learn(self, played: Played) -> None:
        trial, ruling, schedule = played.trial, played.ruling, played.trial.schedule
        if trial.number not in self._running:
            self._take(trial)
        self._running.remove(trial.number)
        self.played.append(played)
        self.moves.learn(ruling.behaviour.routes)
        if trial.purpose == "shrink":
            self._replays.running[schedule] -= 1
            self._replays.add(played)
        elif ruling.is_in_doubt:
            self._attempts[schedule.steps] += 1
            if trial.purpose != "scout" and self._attempts[schedule.steps] < _ATTEMPTS:
                self._again.append(schedule)
        else:
            is_whole = trial.purpose != "scout" and not (schedule.steps and self._broken(played))
            has_held = is_whole and not ruling.unfinished
            self._search.learn(schedule, ruling.behaviour, has_held=has_held)
            if has_held and len(schedule.steps) == 1:
                self._held_alone.add(schedule.steps[0].move)
        if not ruling.doubts:
            self.criteria.learn(ruling.recovery)
        if ruling.broken and (trial.purpose != "shrink" or not schedule.steps):
            self.leads.append(played)
        elif ruling.unfinished and trial.purpose in _SEARCHING and not ruling.doubts:
            self._watch_longer(played)
        self._follow_up()

    def _watch_longer(self, played: Played) -> None:
        """The first such trial is followed up at once. If that comes to nothing, the system is only slow."""
        gate, schedule = played.ruling.unfinished[0], played.trial.schedule
        if not any(case.gate == gate for case in self.cases):
            self._open(played, gate)
        elif (longer := self._fitted(gate, schedule.steps)).duration > schedule.duration:
            self._again.append(longer)

    def _follow_up(self) -> None:
        for case in self.cases:
            case.advance()
        self.leads = [lead for lead in self.leads if self._broken(lead) and not self._is_settled(lead)]
        for lead in sorted(self.leads, key=lambda lead: len(lead.trial.schedule.steps)):
            busy, gates = [case for case in self.cases if case.is_open], self._broken(lead)
            is_in_hand = any(self._gates_of(case) & gates and not case.is_shaky for case in busy)
            if len(busy) < _MOST_OPEN_CASES and not is_in_hand:
                self.leads.remove(lead)
                self._open(lead, first_cause(gates))

    def _open(self, lead: Played, gate: str) -> None:
        if gate == STARTS:  # No fault had begun.
            lead = lead.model_copy(update={"trial": lead.trial.model_copy(update={"schedule": self._quiet})})
        self.cases.append(Case(lead, gate, self.moves, self._replays, partial(self._fitted, gate)))

    def _fitted(self, gate: str, steps: Steps) -> Schedule:
        if not steps:
            return self._quiet
        return Schedule(steps=steps, duration=self.criteria.time_to_judge(self._clear(steps), gate))

    def _clear(self, steps: Steps) -> float:
        """When the faults are over, and the waits that they asked for."""

        def end_of(step: Step) -> float:
            asked = self.moves.spec_of(step).asked_wait if self.moves[step].spec.asked_wait else None
            return step.end + (asked.seconds if asked else 0)

        return max(map(end_of, steps), default=0)

    def _spoilt(self) -> set[str]:
        """The gates that fail with no fault."""
        unaided = [case for case in self.cases if (best := case.best) and not best.schedule.steps]
        return {
            gate for case in unaided for own in self._gates_of(case) for gate in self.criteria.spoilt_by(own)
        }

    def _broken(self, played: Played) -> set[str]:
        return played.ruling.broken.keys() - self._spoilt()

    @staticmethod
    def _gates_of(case: Case) -> set[str]:
        """Those that fail whenever its own does."""
        failures = best.failures if (best := case.best) else [case.lead]
        return {case.gate} | set.intersection(*(set(each.ruling.broken) for each in failures))

    def _is_settled(self, lead: Played) -> bool:
        steps, gate = lead.trial.schedule.steps, first_cause(self._broken(lead))
        was_followed = any(
            case.lead.trial.schedule.steps == steps and case.gate == gate for case in self.cases
        )
        # Until a cause fails as a rule, a few more leads are kept, since one of them may.
        alike = self.cases_like(lead)
        return was_followed or any(case.is_sure for case in alike) or len(alike) >= _MOST_TRIES_AT_A_CAUSE

    def cases_like(self, lead: Played) -> list[Case]:
        """Those whose failure it seems to be."""
        steps, gate = lead.trial.schedule.steps, first_cause(self._broken(lead) or lead.ruling.broken)
        return [case for case in self.cases if self.culprits(case, steps, gate) is not None]

    def _may_explain(self, case: Case, steps: Steps) -> bool:
        """Whether a longer look at these steps would most likely show that case's failure again."""
        best = case.best
        known = best.schedule.steps if best else case.lead.trial.schedule.steps if case.is_open else ()
        return bool(known) and self._matching(known, steps) is not None

    def culprits(self, case: Case, steps: Steps, gate: str) -> list[Step] | None:
        """Those of the steps by which they fail the gate as the case does. None if it is another failure."""
        if (best := case.best) is None or gate not in self._gates_of(case):
            return None
        if len(best.schedule.steps) == 1 < len(steps):  # One that held alone is hardly the whole cause.
            steps = tuple(step for step in steps if step.move not in self._held_alone)
        return self._matching(best.schedule.steps, steps)

    def _is_part_of(self, steps: Steps, gate: str, case: Case) -> bool:
        whole = best.schedule.steps if (best := case.best) else ()
        return gate in self._gates_of(case) and bool(steps) and self._matching(steps, whole) is not None

    def _matching(self, known: Steps, steps: Steps) -> list[Step] | None:
        """For each known step another that reaches the same service, whatever its kind."""
        if not known:
            return []
        first = self.moves[known[0]]
        for place, step in enumerate(steps):
            move = self.moves[step]
            if move.reach & first.reach or move.cell == first.cell:
                rest = self._matching(known[1:], steps[:place] + steps[place + 1 :])
                if rest is not None:
                    return [step, *rest]
        return None

    def failures(self) -> list[Case]:
        """One for each cause: that which fails as a rule, with the fewest faults, or else the first."""
        proven = [(best.schedule.steps, case) for case in self.cases if (best := case.best)]
        kept: list[Case] = []
        spoilt = self._spoilt()
        for steps, case in sorted(proven, key=lambda each: (each[1].is_shaky, len(each[0]))):
            is_known = any(self.culprits(other, steps, case.gate) is not None for other in kept)
            is_known |= case.is_shaky and any(self._is_part_of(steps, case.gate, other) for other in kept)
            if not is_known and not (steps and case.gate in spoilt):
                kept.append(case)
        return kept
