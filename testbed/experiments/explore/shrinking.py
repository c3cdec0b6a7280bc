"""Follows up one schedule that broke a gate: drops faults, shortens and softens the rest, and confirms it.

Each round asks for many replays, since they are played side by side, and it is rounds that take time.
At any moment `best` is what could be reported.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

from testbed.experiments.explore.criteria import is_firm
from testbed.experiments.explore.moves import Moves
from testbed.experiments.explore.trials import Played, Schedule, Step, in_order

Steps = tuple[Step, ...]
Round = dict[Schedule, int]  # How many replays of each it needs.

_CONFIRMATIONS, _FOR_A_RARE_ONE = 4, 8
_SPARE_REPLAYS = 2  # For those that end in doubt.
# A fault that is only just enough would not fail every time, so each is kept this much above what failed.
_MARGIN = 1.5
_AS_A_RULE = 0.75  # Of replays.
_NEAREST = 0.15
_SHIFTS = (-0.3, -_NEAREST, _NEAREST, 0.3)


class Replays:
    """Every replay so far, by schedule. Cases share them."""

    def __init__(self) -> None:
        self.trusted: dict[Schedule, list[Played]] = defaultdict(list)
        self._doubted: Counter[Schedule] = Counter()
        self.running: Counter[Schedule] = Counter()

    def add(self, played: Played) -> None:
        if played.ruling.is_in_doubt:
            self._doubted[played.trial.schedule] += 1
        else:
            self.trusted[played.trial.schedule].append(played)

    def lacking(self, schedule: Schedule, count: int) -> int:
        given_up = max(0, self._doubted[schedule] - _SPARE_REPLAYS)
        return max(0, count - len(self.trusted[schedule]) - given_up)


class Standing(NamedTuple):
    schedule: Schedule
    failures: list[Played]
    replays: int

    @property
    def rate(self) -> float:
        return len(self.failures) / max(1, self.replays)


class Case:
    def __init__(
        self, lead: Played, gate: str, moves: Moves, replays: Replays, fitted: Callable[[Steps], Schedule]
    ) -> None:
        """`fitted` gives steps the time in which `gate` can be judged."""
        self.lead, self.gate = lead, gate
        self._moves, self._replays, self._fitted = moves, replays, fitted
        self._tried: dict[Schedule, None] = {}
        self._rounds = self._work()
        self.round: Round = {}
        self.is_a_race = False  # It held when its stop came a moment earlier, and a moment later.
        self.needs_calm = False  # Its replays must not be crowded.
        self.advance()

    @property
    def is_open(self) -> bool:
        return bool(self.round)

    def advance(self) -> None:
        while not any(self._replays.lacking(*wanted) for wanted in self.round.items()):
            self.round = next(self._rounds, {})
            self._tried |= dict.fromkeys(self.round)
            if not self.round:
                return

    def wanted(self) -> Iterator[Schedule]:
        """One replay of each comes before the second of any."""
        replays = self._replays
        lacking = [s for s, count in self.round.items() if replays.lacking(s, count) > replays.running[s]]
        return iter(sorted(lacking, key=lambda s: replays.running[s] + len(replays.trusted[s])))

    def standing(self, schedule: Schedule) -> Standing:
        played = self._replays.trusted[schedule]
        return Standing(schedule, [each for each in played if self.gate in each.ruling.broken], len(played))

    @property
    def best(self) -> Standing | None:
        """Of those that are proven and not a matter of luck: the fewest faults, the surest, the least."""

        def rank(standing: Standing) -> tuple[float, ...]:
            steps = standing.schedule.steps
            size = sum(step.lasts for step in steps) + sum(step.strength for step in steps) / 100
            is_lucky = self._is_luck(steps)
            is_thin = standing.replays < 2 if is_lucky else len(standing.failures) < 2
            return is_lucky, len(steps), is_thin, -standing.rate, size

        return min(filter(self._is_proven, map(self.standing, self._tried)), key=rank, default=None)

    @property
    def is_shaky(self) -> bool:
        """Whether what it could report would make a poor regression test."""
        return (best := self.best) is not None and self._is_luck(best.schedule.steps)

    @property
    def is_sure(self) -> bool:
        return (best := self.best) is not None and best.replays > 1 and not self.is_shaky

    def _is_luck(self, steps: Steps) -> bool:
        """Whether these faults were replayed, and at no times and strengths failed as a rule."""
        moves = [step.move for step in steps]
        alike = (self.standing(each) for each in self._tried if [step.move for step in each.steps] == moves)
        return max((standing.rate for standing in alike if standing.replays > 1), default=1) < _AS_A_RULE

    @property
    def is_fading(self) -> bool:
        """Whether its lead has been replayed, and has held more often than not."""
        standing = self.standing(self._fitted(self.lead.trial.schedule.steps))
        return standing.replays > 0 and standing.rate <= 0.5

    def _is_proven(self, standing: Standing) -> bool:
        """A time or a share may be missed by bad luck, so it must be missed as a rule."""
        failures = len(standing.failures)
        if is_firm(self.gate):
            return failures + (failures and self.gate in self.lead.ruling.broken) >= 2
        is_marginal = any(played.ruling.is_marginal for played in standing.failures)
        return failures >= 2 + is_marginal and standing.rate > 0.5

    def _fails(self, steps: Steps) -> bool:
        return bool(self.standing(self._fitted(steps)).failures)

    def _work(self) -> Iterator[Round]:
        fitted, steps = self._fitted, self.lead.trial.schedule.steps
        trail = [steps]
        while True:
            fewer = _with_fewer(steps)
            # What fails here must be fit to report, should the budget allow no further round.
            enough = 1 if is_firm(self.gate) else 2
            yield {fitted(steps): 2} | {
                fitted(each): enough if each else 1 for each in (*fewer, ()) if each != steps
            }
            if (smaller := next(filter(self._fails, [(), *fewer]), steps)) == steps:
                break
            trail.append(steps := smaller)
        if not self._fails(steps) and is_firm(self.gate):
            yield {fitted(each): 1 for each in self._shifted(steps).values()} | {
                fitted(steps): _CONFIRMATIONS
            }
            trail.append(steps := next(filter(self._fails, [steps, *self._shifted(steps).values()]), steps))
        if not self._fails(steps):
            return

        finalists = [steps]
        if steps:
            probes = [
                *_shortened(steps).values(),
                *self._softened(steps).values(),
                *self._shifted(steps).values(),
            ]
            yield {fitted(each): 1 for each in probes} or {fitted(steps): 2}
            nearest = [moved for shift, moved in self._shifted(steps).items() if abs(shift) <= _NEAREST]
            self.is_a_race = bool(nearest) and not any(map(self._fails, nearest))
            shorter = self._centred(steps, self._shortest(steps))
            finalists = [self._softest(steps, shorter), shorter]
        self.needs_calm = any(each.ruling.is_marginal for each in self.standing(fitted(steps)).failures)
        yield {fitted(each): _CONFIRMATIONS for each in finalists}
        if not any(self.standing(fitted(each)).rate == 1 for each in finalists):
            yield {fitted(each): _CONFIRMATIONS for each in trail} | {fitted(steps): _FOR_A_RARE_ONE}

    def _shortest(self, steps: Steps) -> Steps:
        failing = [key for key, probe in _shortened(steps).items() if self._fails(probe)]
        if not failing:
            return steps
        scale, anchor = min(failing)
        return _scaled(steps, scale * _MARGIN, anchor)

    def _softened(self, steps: Steps) -> dict[tuple[int, float], Steps]:
        return {
            (place, share): _with_strength(steps, place, step.strength * share)
            for place, step in enumerate(steps)
            if self._moves[step].has_strength
            for share in (0, 0.5)
        }

    def _softest(self, probed: Steps, steps: Steps) -> Steps:
        """Half way between the softest that failed and what it was."""
        for (place, share), probe in sorted(self._softened(probed).items(), reverse=True):
            if self._fails(probe):
                steps = _with_strength(steps, place, probed[place].strength * (1 + share) / 2)
        return steps

    def _shifted(self, steps: Steps) -> dict[float, Steps]:
        """A process is stopped at one instant, which may lie at the very edge of the time that matters."""
        if not any(self._moves[step].spec.stops_processes for step in steps):
            return {}
        return {shift: self._moved(steps, shift) for shift in _SHIFTS if steps[0].at + shift >= 0}

    def _moved(self, steps: Steps, shift: float) -> Steps:
        last = max(place for place, step in enumerate(steps) if self._moves[step].spec.stops_processes)
        moved = steps[last].between(steps[last].at + shift, steps[last].end + shift)
        return in_order((*steps[:last], moved, *steps[last + 1 :]))

    def _centred(self, probed: Steps, shorter: Steps) -> Steps:
        """Where the instant matters, it goes to the middle of those that failed, and no start is moved."""
        probes = self._shifted(probed)
        failing = [0, *(shift for shift, probe in probes.items() if self._fails(probe))]
        if len(failing) > len(probes):
            return shorter
        keeps_its_start = len(probed) == 1 and shorter[0].at == probed[0].at
        return self._moved(shorter if keeps_its_start else probed, sum(failing) / len(failing))


def _with_fewer(steps: Steps) -> list[Steps]:
    """Each alone; each alone for as long as all lasted, since two may only be a longer one; all but one."""
    if len(steps) < 2:
        return []
    start, end = steps[0].at, max(step.end for step in steps)
    stretched = [(step.between(start, end),) for step in steps if step.lasts < 0.6 * (end - start)]
    return list(dict.fromkeys([*combinations(steps, 1), *stretched, *combinations(steps, len(steps) - 1)]))


def _shortened(steps: Steps) -> dict[tuple[float, float], Steps]:
    """By scale, and by the time that stays where it is. Scaling keeps how the faults overlap."""
    start, end = steps[0].at, max(step.end for step in steps)
    keys = [(1 / 2, start), (1 / 2, end), (1 / 4, start), (1 / 4, end), (1 / 8, start)]
    return {key: _scaled(steps, *key) for key in keys}


def _scaled(steps: Steps, scale: float, anchor: float) -> Steps:
    return tuple(
        step.between(anchor + (step.at - anchor) * scale, anchor + (step.end - anchor) * scale)
        for step in steps
    )


def _with_strength(steps: Steps, place: int, strength: float) -> Steps:
    return (*steps[:place], steps[place].model_copy(update={"strength": strength}), *steps[place + 1 :])
