"""Chooses the next schedule: single faults, then pairs that the system's behaviour suggests, then timing.

It does no I/O. What it proposes follows from its seed, and from the rulings that it has been told.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, cycle, islice
from random import Random

from testbed.experiments.explore.knowledge import Knowledge
from testbed.experiments.explore.moves import Move, Moves
from testbed.experiments.explore.pairs import Pairs
from testbed.experiments.explore.trials import Behaviour, Purpose, Schedule, Step, in_order
from testbed.plan import STRESSED, Plan

Steps = tuple[Step, ...]

_OPENING = 12  # Single faults that cost less than this come before all timing.
_SAME_AGAIN = 4  # What each further way costs, where ways differ only in degree.
_WHILE_OPENING: list[Purpose] = ["single", "single", "pair"]
_THEREAFTER: list[Purpose] = [
    "pair",
    "timing",
    "pair",
    "timing",
    "pair",
    "single",
    "timing",
    "pair",
    "variation",
]
_LONGEST = 0.4  # Of the trial.
_AT_ONCE, _MIDWAY = 0.03, 0.35  # Seconds into a service's rare work.


class Search:
    def __init__(self, plan: Plan, moves: Moves) -> None:
        condition = plan.conditions[STRESSED]
        self._moves, self._seed, self._most_faults = moves, plan.seed, plan.explore.most_faults
        self._tenth = condition.duration / 10
        self._longest = plan.explore.longest or condition.duration * _LONGEST
        self._known = Knowledge(moves, condition)
        self._pairs = Pairs(self._known, moves, self._tenth, self._longest, self._random)
        self._taken: set[Steps] = set()
        self._uses: Counter[object] = Counter()
        self._turns: Counter[bool] = Counter()

    def propose(self) -> tuple[Purpose, Steps] | None:
        """It changes nothing. `take` says that a proposal is played."""
        ways: dict[Purpose, Callable[[], Steps | None]] = {
            "single": self._single,
            "pair": self._pair,
            "timing": self._timing,
            "variation": self._variation,
        }
        is_opening = self._is_opening()
        order = _WHILE_OPENING if is_opening else _THEREAFTER
        turn = self._turns[is_opening] % len(order)
        for purpose in dict.fromkeys(islice(cycle(order), turn, turn + len(order))):
            if steps := ways[purpose]():
                return purpose, self._limited(steps)
        return None

    def take(self, purpose: Purpose, steps: Steps) -> None:
        self._turns[self._is_opening()] += 1
        self._taken.add(steps)
        self._uses[purpose] += 1
        if purpose == "single":
            self._uses["single", steps[0].move] += 1
        elif purpose == "pair":
            self._pairs.take(steps)
        elif purpose == "timing":
            move = self._moves[steps[0]]
            self._uses.update([("timing", self._family(move)), ("timing", move.name)])

    def learn(self, schedule: Schedule, behaviour: Behaviour, *, has_held: bool) -> None:
        self._known.learn(schedule, behaviour, has_held=has_held)

    def _random(self, *about: object) -> Random:
        """A choice that depends on nothing but the seed, and on what it is about."""
        return Random(repr((self._seed, *about)))

    def _limited(self, steps: Steps) -> Steps:
        return in_order(step.between(step.at, step.at + min(step.lasts, self._longest)) for step in steps)

    def _step(self, move: Move, at: float) -> Step:
        """An entry that is down shows nothing meanwhile, so it is not kept down."""
        is_brief = move.shuts_an_entry and move.spec.stops_processes
        lasts = max(self._longest, self._tenth * 3) * (0.2 if is_brief else 0.8)
        return Step(move=move.name, strength=1, at=at, lasts=lasts)

    def _cost_alone(self, move: Move) -> float:
        differs_in_degree = move.spec.shape is not None or bool(move.spec.needs().toxiproxies)
        cost = move.place * (
            _SAME_AGAIN if differs_in_degree else 1 if move.spec.target_kind == "service" else 2
        )
        if self._known.is_idle(move):
            return _OPENING - 1 + 2 * _OPENING * move.place
        # Other work on the cores disturbs the trials beside it.
        return cost + _OPENING / 2 * (move.spec.competes_for_resources + differs_in_degree / 2)

    def _untried(self) -> list[Move]:
        return [move for move in self._moves.by_name.values() if not self._uses["single", move.name]]

    def _is_opening(self) -> bool:
        return any(self._cost_alone(move) < _OPENING for move in self._untried())

    def _single(self) -> Steps | None:
        if (move := min(self._untried(), key=self._cost_alone, default=None)) is None:
            return None
        return (self._step(move, self._tenth * self._random("single", move.name).uniform(1.2, 2.7)),)

    def _pair(self) -> Steps | None:
        return self._pairs.best() if self._most_faults > 1 else None

    @staticmethod
    def _family(move: Move) -> tuple[frozenset[str], bool]:
        """Those that share one sweep of the clock."""
        return move.reach, move.spec.stops_processes

    def _timing(self) -> Steps | None:
        """A fault that lasts meets most moments in a few tries. One that stops a process meets just one."""
        known = self._known

        def cost(move: Move) -> float:
            aimed = len(self._aims(move))
            tries = self._uses["timing", self._family(move)]
            each = 1 if move.spec.stops_processes and move.shuts_an_entry else 3
            cost = each * max(0, tries - aimed) + 0.5 * min(tries, aimed) + 0.01 * move.place
            cost += 0.3 * self._uses["timing", move.name] + 8 * move.spec.competes_for_resources
            return cost + 10 * (known.is_idle(move) or (known.is_harmless(move) and not aimed))

        if not known.has_seen_quiet or not self._moves.by_name:
            return None
        move = min(self._moves.by_name.values(), key=cost)
        at = next(islice(self._times_for(move), self._uses["timing", self._family(move)], None))
        return (self._step(move, at),)

    def _aims(self, move: Move) -> list[float]:
        """A service is stopped as its rare work begins, and again once requests have come in meanwhile."""
        first, again = [], []
        for moment in self._known.moments_for(move):
            is_its_own_work = move.spec.stops_processes and moment.service in move.reach
            first.append(moment.at + _AT_ONCE if is_its_own_work else moment.at - self._tenth)
            again += [moment.at + _MIDWAY] * is_its_own_work
        return first + again

    def _times_for(self, move: Move) -> Iterator[float]:
        yield from self._aims(move)
        if not (move.spec.stops_processes and move.shuts_an_entry):
            yield from (self._tenth * 5.5, 0)
        offset = self._random("timing", sorted(move.reach)).random()
        for number in count():  # By the golden ratio, each falls into one of the widest gaps.
            yield self._tenth * 9 * ((offset + number * 0.618034) % 1)

    def _variation(self) -> Steps | None:
        """Of a schedule that showed something new: at another time or strength, or with one more fault."""
        if not (parents := self._known.novel):
            return None
        for attempt in range(20):
            random = self._random("variation", self._uses["variation"], attempt)
            steps = list(random.choice(parents[len(parents) // 2 :] if random.random() < 0.7 else parents))
            if len(steps) < self._most_faults and random.random() < 0.6:
                other = random.choice(random.choice(parents))
                at = random.uniform(steps[0].at, max(step.end for step in steps) + self._tenth)
                steps.append(other.between(at, at + other.lasts * random.uniform(0.3, 0.7)))
            else:
                step = steps.pop(random.randrange(len(steps)))
                at = step.at + self._tenth * random.uniform(-1.5, 1.5)
                strength = round(random.uniform(0.4, 1), 1) if self._moves[step].has_strength else 1
                step = step.model_copy(update={"strength": strength})
                steps.append(step.between(at, at + step.lasts * random.uniform(0.3, 1.5)))
            varied = self._limited(tuple(steps))
            if varied not in self._taken and varied[-1].at < self._tenth * 8:
                return varied
        return None
