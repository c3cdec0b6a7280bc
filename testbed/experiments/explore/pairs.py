"""Pairs of faults. The first has been seen to change what the system does; the second strikes at that.

The best is the one that costs least. What the system did lowers the cost, and each pair that is played raises
that of all which are like it, so that the search spreads before it deepens.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from random import Random
from typing import Literal, NamedTuple, get_args

from testbed.experiments.explore.knowledge import Knowledge
from testbed.experiments.explore.moves import Move, Moves
from testbed.experiments.explore.trials import Step

# When the second comes: inside the first; as the system takes up its work again; or once it is well.
Shape = Literal["during", "recovering", "recovered"]

_SHAPES: tuple[Shape, ...] = get_args(Shape)
_ON_A_STANDBY = (-14.0, -2.0, 6.0)  # By shape.
_DULL = 14  # For a fault that the system was not seen to notice.
_SHUT = 24  # For a second fault while no request gets in.
_MOST_ALIKE = 4
_LATEST_RETURN = 2.5  # Beats.


class _Pair(NamedTuple):
    first: Move
    second: Move
    shape: Shape

    def likenesses(self) -> Iterator[tuple[object, float]]:
        """What it has in common with others, and what each earlier use of that costs."""
        first, second, shape = self
        stops = second.spec.stops_processes
        yield (first.reach, second.reach, stops, shape), 2
        yield (first.reach, second.cell, shape), 2
        yield (first.reach, second.name, shape), 1 if stops else 4
        yield (first.name, second.name, shape), 2 if stops else 8
        yield (shape, second is first, second.shuts_an_entry), 1.5  # Each sort of pair takes its turn.
        yield ("first", first.name), 0.7
        yield ("second", second.name), 0.2 if stops else 1


class Pairs:
    def __init__(
        self, known: Knowledge, moves: Moves, calm: float, longest: float, random: Callable[..., Random]
    ) -> None:
        """The first begins after about `calm`, and none lasts beyond `longest`."""
        self._known, self._moves, self._calm, self._random = known, moves, calm, random
        self._beat = longest / 4
        self._uses: Counter[object] = Counter()

    def best(self) -> tuple[Step, Step] | None:
        known, best, least = self._known, None, math.inf
        seconds = [
            (move, self._cost_as_second(move), _DULL * (known.is_idle(move) or known.is_harmless(move)))
            for move in self._moves.by_name.values()
        ]
        for first, own in self._firsts():
            woken = known.woken_by(first)
            for second, alone, dull in seconds:
                if second.reach & woken and not second.shuts_an_entry:
                    costs, base = _ON_A_STANDBY, own + alone
                else:
                    costs, base = self._costs(first, second), own + alone + dull
                for shape, cost in zip(_SHAPES, costs, strict=True):
                    cost += _SHUT * (shape == "during" and first.shuts_an_entry)
                    if (cost := cost + base) < least:
                        pair = _Pair(first, second, shape)
                        cost += sum(self._uses.get(key, 0) * each for key, each in pair.likenesses())
                        if cost < least:
                            best, least = pair, cost
        return None if best is None else self._timed(best)

    def take(self, steps: tuple[Step, ...]) -> None:
        first, second = self._moves[steps[0]], self._moves[steps[1]]
        gap = steps[1].at - steps[0].end
        shape: Shape = "during" if steps[1].at < steps[0].end - 0.01 else "recovering"
        if gap > self._resumed(first) + self._beat * 0.6:
            shape = "recovered"
        self._uses.update(likeness for likeness, _ in _Pair(first, second, shape).likenesses())

    def _firsts(self) -> Iterator[tuple[Move, float]]:
        """Of those that the system met in the same way, a few stand for the rest."""
        alike: Counter[object] = Counter()
        for move in self._moves.by_name.values():
            effect = self._known.effects.get(move.name)
            if effect is not None and effect.has_held and not self._known.is_idle(move):
                news = self._known.news(move)
                cost = 1.5 * alike[move.reach, news] + _DULL * (not news) + 4 * move.shuts_an_entry
                if alike[move.reach, news] < _MOST_ALIKE:
                    yield (
                        move,
                        cost + 8 * move.spec.competes_for_resources + 3 * (move.spec.shape is not None),
                    )
                alike[move.reach, news] += 1

    def _cost_as_second(self, move: Move) -> float:
        effect = self._known.effects.get(move.name)
        if effect is not None and not effect.has_held:
            return 100  # It needs no company.
        cost = 0.15 * move.place + 8 * move.spec.competes_for_resources
        return cost + 3 * (move.spec.shape is not None or bool(move.spec.needs().toxiproxies))

    def _costs(self, first: Move, second: Move) -> tuple[float, float, float]:
        """By shape."""
        if second.shuts_an_entry and second.spec.stops_processes:
            # It loses what was kept in memory for later, and must start with a dependency gone.
            # A dependency that is dead refuses at once; behind a slow link, a start only waits.
            during = -3 if first.spec.stops_processes else 0
            return (during - 9, -8, 10) if self._known.has_writes else (during - 5, 0, 10)
        if second.shuts_an_entry:
            return 8, 8, 8
        during = 6 if second.reach <= first.reach else -8
        if second is first:  # What worked once, such as closing a breaker, may not work twice.
            return during, -3, -6
        after = 0 if second.reach & first.reach else 2
        return during, after, after + 1

    def _resumed(self, first: Move) -> float:
        effect = self._known.effects.get(first.name)
        return min(effect.resumed if effect else 0, self._beat * _LATEST_RETURN)

    def _timed(self, pair: _Pair) -> tuple[Step, Step]:
        first, second, shape = pair
        beat, resumed = self._beat, self._resumed(first)
        turn = self._uses[next(pair.likenesses())[0]]
        random = self._random("pair", first.name, second.name, shape, turn)
        is_instant = second.spec.stops_processes and second.shuts_an_entry
        start = self._calm * random.uniform(0.8, 1.3)
        if shape == "during":
            lasts = beat * 4
            at = start + beat * (random.uniform(1.5, 2.3) if is_instant else random.uniform(0.7, 1.3))
        else:
            is_brief = first.shuts_an_entry and first.spec.stops_processes
            lasts = beat * (1 if is_brief else 2.5)
            if shape == "recovered":
                gap = resumed + beat * random.uniform(0.7, 1.2)
            elif is_instant:
                gap = resumed + beat * (0.1, 0.3, 0.03, 0.5)[turn % 4]
            else:  # In time for its first call, or in the midst of its catching up.
                gap = max(0, resumed + beat * (-0.3, 0.15)[turn % 2])
            at = start + lasts + gap
        second_lasts = beat * (0.5 if is_instant else 2.5 if shape == "during" else 2)
        return (
            Step(move=first.name, strength=1, at=start, lasts=lasts),
            Step(move=second.name, strength=1, at=at, lasts=second_lasts),
        )
