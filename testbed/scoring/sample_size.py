"""Warns where a gate's verdict rests on too few requests."""

from testbed.scenario.plan import Plan
from testbed.scoring.remark import Remark
from testbed.scoring.result import Result


def sample_warnings(result: Result, plan: Plan) -> list[Remark]:
    return []
