"""The radar chart's geometry, about the origin."""

import math
from dataclasses import dataclass

from testbed.scoring.dimensions import RULES
from testbed.scoring.result import Suitability

RADIUS = 62
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    name: str
    score: int | None
    angle: float

    def at(self, score: float) -> Point:
        reach = RADIUS * score / 100
        return round(reach * math.sin(self.angle), 1), round(-reach * math.cos(self.angle), 1)


def axes(score: Suitability | None) -> list[Axis]:
    return [
        Axis(name, score.dimensions[name].score if score else None, math.tau * index / len(RULES))
        for index, name in enumerate(RULES)
    ]


def edges(spokes: list[Axis]) -> list[tuple[Point, Point]]:
    """Only between measured neighbours: a line to the centre would draw "unmeasured" as 0."""
    return [
        (one.at(one.score), other.at(other.score))
        for one, other in zip(spokes, [*spokes[1:], spokes[0]], strict=True)
        if one.score is not None and other.score is not None
    ]
