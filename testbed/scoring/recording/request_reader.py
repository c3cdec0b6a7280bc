"""Grades each request as it is read, and packs it into a row. No body is kept."""

import struct
from collections import Counter
from collections.abc import Collection, Mapping
from math import isnan

import numpy as np

from testbed.history.causes import kind_of
from testbed.history.requests import RequestEvent
from testbed.history.verdicts import Verdicts
from testbed.plan import Condition
from testbed.scoring.outcomes import Judge, Outcome, final_protocol
from testbed.scoring.recording.pages import InjectedPages
from testbed.scoring.recording.requests import COLUMNS, RequestId, Requests
from testbed.scoring.recording.steps import StepReader
from testbed.scoring.recording.streams import CUT_OFF, NO_STREAM, settle_streams, stream_row
from testbed.scoring.recording.subgroups import Subgroups

Answers = Mapping[str, Mapping[int | None, str]]  # By load, then by row.

_LAYOUT = np.dtype([(name, f"={code}") for name, code in COLUMNS.items()])
_PACK = struct.Struct("=" + "".join(COLUMNS.values())).pack
_MOST_CAUSES = 100
_ERROR = Outcome.ERROR  # Looking up an enum's member is slow, a million times over.
_WITH_A_BODY = (Outcome.OK, Outcome.FALLBACK, Outcome.WRONG)
_UNKNOWN = float("nan")


class RequestReader:
    def __init__(
        self,
        condition: Condition,
        subgroups: Subgroups,
        answers_of: Collection[RequestId] | None,
        reference_answers: Answers,
        verdicts: Verdicts,
    ) -> None:
        self._condition, self._subgroups, self._answers_of = condition, subgroups, answers_of
        self._loads = {
            load.name: (
                i,
                Judge(load, reference_answers.get(load.name, {}), verdicts),
                load.answer is not None,
            )
            for i, load in enumerate(condition.loads)
        }
        pages = (InjectedPages(condition, load, self._loads[load.name][1]) for load in condition.loads)
        self._pages = [some or None for some in pages]
        self._steps = [StepReader(load, self._loads[load.name][1], verdicts) for load in condition.loads]
        self._unchecked_redirects: Counter[str] = Counter()
        self._sites = {name: number for number, name in enumerate(condition.sites)}
        self._rows = bytearray()
        self._warm_up: list[tuple[float, float]] = []
        self._answers: dict[RequestId, str] = {}
        self._error_causes: Counter[str] = Counter()
        self._generator_faults: Counter[str] = Counter()

    def add(self, request: RequestEvent, line: int) -> None:
        at, row = request["at"], request["row"]
        if at < 0:
            self._warm_up.append((at, at + request["latency"]))
            return
        index, judge, has_answer_path = self._loads[request["load"]]
        judgement, pages, injected = judge(request), self._pages[index], False
        if pages is not None and judgement.outcome in _WITH_A_BODY and pages.are_in(request, judgement):
            judgement, injected = judge.as_no_answer(request, judgement.marked), True
        is_unchecked = "redirects" in request and judgement.normal and isnan(judgement.score)
        if in_steps := "steps" in request:
            judgement = self._steps[index].add(request, judgement)
        # An earlier step's redirect is the usual end of a login.
        if is_unchecked and (not in_steps or "redirected" in request["steps"][-1]):
            self._unchecked_redirects[request["load"]] += 1
        group = self._subgroups.number_of(request) if self._subgroups.fields else 0
        is_stream = "ttft" in request or "finish" in request
        stream = stream_row(request, has_answer_path) if is_stream else NO_STREAM
        site = self._sites[request["site"]]
        sent = (at, request["lag"], request["latency"], -1 if row is None else row, index, site)
        tries = (request["attempts"], request.get("trace", -1), request.get("paused", 0), in_steps, line)
        self._rows += _PACK(*sent, *tries, *judgement, injected, False, False, _UNKNOWN, group, *stream)
        if judgement.outcome is _ERROR:
            cause = kind_of(request.get("error", ""), self._condition.loads[index].locustfile is not None)
            cause = cause or f"status {request.get('status')}"
            causes = self._generator_faults if request.get("generator_fault") else self._error_causes
            causes[cause if cause in causes or len(causes) < _MOST_CAUSES else "other"] += 1
        elif judgement.normal and self._answers_of != ():
            key = (request["load"], request["id"])
            if self._answers_of is None or key in self._answers_of:
                self._answers[key] = judge.answer(request)

    def finish(self) -> Requests:
        rows = np.frombuffer(self._rows, _LAYOUT)
        table = rows.take(np.lexsort((rows["load"], rows["at"])))
        chats = [i for i, load in enumerate(self._condition.loads) if final_protocol(load).endswith("-chat")]
        if cut_off := settle_streams(table, chats):
            self._error_causes[CUT_OFF] = cut_off
        judges = {name: judge for name, (_, judge, _) in self._loads.items()}
        every_judge = [*judges.values(), *(judge for steps in self._steps for judge in steps.judges.values())]
        return Requests(
            table=table,
            at=np.ascontiguousarray(table["at"]),
            warm_up=self._warm_up,
            answers=self._answers,
            steps={name: self._steps[index].finish() for name, (index, _, _) in self._loads.items()},
            unchecked_redirects=self._unchecked_redirects,
            error_causes=self._error_causes,
            generator_faults=self._generator_faults,
            correct={name: judge.correct for name, judge in judges.items()},
            guessed_answers=[name for name, judge in judges.items() if judge.guessed_answers],
            sightings={name: judge.sightings for name, judge in judges.items()},
            scorer_failures=list(dict.fromkeys(j.scorer_failure for j in every_judge if j.scorer_failure)),
        )
