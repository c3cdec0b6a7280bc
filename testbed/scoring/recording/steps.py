"""Gives each step and turn its own outcome and time, and the request the worst of those outcomes."""

import math
import struct
from typing import Any

import numpy as np

from testbed.history.requests import RequestEvent, StepRecord
from testbed.history.verdicts import Verdicts
from testbed.scoring.outcomes import Judge, Judgement, Outcome
from testbed.scoring.recording.tables import Table
from testbed.spec.load import Load

# `place` counts a request's steps and turns from 0. The last four are what time metrics read of a request.
_COLUMNS = {"place": "H", "outcome": "B", "latency": "d", "paused": "d", "ttft": "d", "streamed": "?"}
_LAYOUT = np.dtype([(name, f"={code}") for name, code in _COLUMNS.items()])
_PACK = struct.Struct("=" + "".join(_COLUMNS.values())).pack
_PASSED = Judgement(Outcome.OK, math.nan, 0, 0, normal=True)
_MARKED = Judgement(Outcome.FALLBACK, math.nan, 0, 0, marked=True)


class StepReader:
    """For one load."""

    def __init__(self, load: Load, judge: Judge, verdicts: Verdicts) -> None:
        steps = load.as_steps()
        self._protocols = [step.protocol for step in steps]
        # Another protocol's reply has its answer in another place than the load's `answer` says.
        self.judges = {
            step.protocol: Judge(load.model_copy(update={"steps": [step], "answer": None}), {}, verdicts)
            for step in steps
            if step.expected and step.protocol != steps[-1].protocol
        }
        self._judge = judge
        self._rows = bytearray()

    def add(self, request: RequestEvent, last: Judgement) -> Judgement:
        """`last` is that of the reply, or the lack of one, with which the request ended."""
        steps = request["steps"]
        earlier = [self._judge_step(place, step, request) for place, step in enumerate(steps[:-1])]
        for place, (step, judgement) in enumerate(zip(steps, [*earlier, last], strict=True)):
            self._rows += _PACK(
                place, judgement.outcome, step["latency"], 0, step.get("ttft", math.nan), False
            )
        return _together([*earlier, last])

    def _judge_step(self, place: int, step: StepRecord, request: RequestEvent) -> Judgement:
        if "body" not in step:
            return _MARKED if step.get("marked") else _PASSED
        own: Any = {**step, "end": "reply", "row": None}
        own["fields"] = request["fields"] | {"expected": step.get("expected")}
        own["fields"] |= {"input": step["input"]} if "input" in step else {}
        protocol = self._protocols[min(place, len(self._protocols) - 1)]
        return self.judges.get(protocol, self._judge).afresh(own)

    def finish(self) -> Table:
        table = np.frombuffer(self._rows, _LAYOUT).copy()
        table["streamed"] = np.isin(table["place"], np.unique(table["place"][~np.isnan(table["ttft"])]))
        return table


def _together(judgements: list[Judgement]) -> Judgement:
    last, scores = judgements[-1], [one.score for one in judgements if not math.isnan(one.score)]
    marked = any(one.marked for one in judgements)
    outcome = max(one.outcome for one in judgements)
    return Judgement(
        outcome=outcome,
        score=sum(scores) / len(scores) if scores else math.nan,
        errors=sum(one.errors for one in judgements),
        words=sum(one.words for one in judgements),
        marked=marked and last.outcome <= Outcome.WRONG and last.outcome != Outcome.DECLINED,
        normal=last.normal and not marked and outcome != Outcome.DECLINED,
        unjudged=any(one.unjudged for one in judgements),
    )
