"""What the trials so far have shown of how the system behaves."""

from typing import NamedTuple

from testbed.experiments.explore.moves import Move, Moves
from testbed.experiments.explore.trials import Behaviour, Moment, Schedule, Step
from testbed.plan import Condition

_MORE_CALLS, _MORE_BY = 3, 1.2  # Beyond these, a service's calls have risen.


class Effect(NamedTuple):
    """Of one move, played alone."""

    signs: frozenset[int]
    calls: dict[str, float]  # In a trial of the usual length.
    resumed: float
    has_held: bool


class Knowledge:
    def __init__(self, moves: Moves, condition: Condition) -> None:
        self._moves, self._duration = moves, condition.duration
        self._standbys = set(condition.standbys)
        self.has_writes = any(load.verify for load in condition.loads)
        self.has_seen_quiet = False
        self._usual_calls: dict[str, int] | None = None
        self._usual_signs: set[int] = set()
        self._moments: list[Moment] = []
        self._seen: set[int] = set()
        self.effects: dict[str, Effect] = {}  # By move.
        self.novel: list[tuple[Step, ...]] = []  # Schedules that held, and showed what none before had.

    def learn(self, schedule: Schedule, behaviour: Behaviour, *, has_held: bool) -> None:
        steps, signs = schedule.steps, frozenset(behaviour.signs)
        if not steps:
            self._usual_signs |= signs
            if not self.has_seen_quiet:
                self._usual_calls, self._moments = behaviour.calls, behaviour.moments
                self.has_seen_quiet = has_held
        elif len(steps) == 1:
            calls = {name: n * self._duration / schedule.duration for name, n in behaviour.calls.items()}
            self.effects.setdefault(steps[0].move, Effect(signs, calls, behaviour.resumed, has_held))
        if steps and has_held and not signs <= self._seen:
            self.novel.append(steps)
        self._seen |= signs

    def is_idle(self, move: Move) -> bool:
        """Whether all that it reaches has no work while the rest is well."""
        if move.shuts_an_entry or not move.reach:
            return False
        if self._usual_calls is None:
            return move.reach <= self._standbys
        return not any(self._usual_calls.get(name) for name in move.reach)

    def news(self, move: Move) -> frozenset[int]:
        """What it made the system do, which the system does not do by itself."""
        effect = self.effects.get(move.name)
        return frozenset() if effect is None else effect.signs - self._usual_signs

    def is_harmless(self, move: Move) -> bool:
        return move.name in self.effects and not self.news(move)

    def woken_by(self, move: Move) -> frozenset[str]:
        """The other services to which it moved traffic."""
        calls, usual = self.effects[move.name].calls, self._usual_calls or {}
        if not self.has_seen_quiet:
            return frozenset(self._standbys & calls.keys() - move.reach)

        def has_risen(name: str) -> bool:
            return name not in usual or calls[name] >= _MORE_CALLS + _MORE_BY * usual[name]

        return frozenset(filter(has_risen, calls)) - move.reach

    def moments_for(self, move: Move) -> list[Moment]:
        """Those of the quiet trial that it could spoil."""
        return [
            moment
            for moment in self._moments
            if moment.called in move.reach
            or (moment.service in move.reach and move.spec.stops_processes)
            or (moment.called is None and not move.shuts_an_entry and not move.spec.stops_processes)
        ]
