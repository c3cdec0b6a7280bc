"""The suitability score: five dimensions of the stressed condition, weighted by application."""

from typing import TYPE_CHECKING

from pydantic import BaseModel

from testbed.scenario.plan import Plan

if TYPE_CHECKING:
    from testbed.scoring.result import Result


class Suitability(BaseModel):
    score: float


def suitability(result: "Result", plan: Plan) -> Suitability | None:
    return None
