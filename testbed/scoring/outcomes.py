"""Gives each request one of the six outcomes."""

from enum import IntEnum
from typing import NamedTuple

from testbed.errors import InputError
from testbed.history.requests import RequestEvent
from testbed.scenario.gates import parse_correct
from testbed.scenario.load import Load
from testbed.scoring.replies import Reply, acceptable_answers
from testbed.scoring.tasks import TASKS

_REFUSALS = (429, 503)
_MOST_REMEMBERED = 100_000


class Outcome(IntEnum):
    """From best to worst. In lower case, the names are the keys of `outcomes` in a result."""

    OK = 0
    FALLBACK = 1
    DECLINED = 2
    WRONG = 3
    ERROR = 4
    TIMEOUT = 5


OUTCOMES = [outcome.name.lower() for outcome in Outcome]


class Judgement(NamedTuple):
    outcome: Outcome
    score: float  # NaN where the row has no `expected`.
    marked: bool = False  # As a fallback.
    normal: bool = False  # An answer by the normal path: right or wrong, but not empty or unreadable.
    unjudged: bool = False  # Too little of the reply was recorded to be sure of the outcome.


class Judge:
    """Judges the requests of one load."""

    def __init__(self, load: Load) -> None:
        self._load = load
        self._task = TASKS[load.score]
        self.correct = load.correct or self._task.correct
        try:
            self._threshold = parse_correct(self.correct)
        except ValueError as error:
            raise InputError(f"load {load.name}: correct: {error}") from error
        self._headers = [m.header.lower() for m in (*load.fallback, *load.declined) if m.header]
        # Keyed by hashes, so that no body is kept. Scores have a cache of their own because many
        # bodies differ only in a timestamp or an id.
        self._judgements: dict[tuple[object, ...], Judgement] = {}
        self._scores: dict[int, float] = {}

    def __call__(self, request: RequestEvent) -> Judgement:
        row = request["row"]
        key: tuple[object, ...] = (
            repr(request["fields"].get("expected")) if row is None else row,
            request["end"],
            request.get("status"),
            hash(request.get("body")),
            request.get("truncated"),
        )
        if self._headers:
            key += tuple(map(request.get("headers", {}).get, self._headers))
        judgement = self._judgements.get(key)
        if judgement is None:
            if len(self._judgements) >= _MOST_REMEMBERED:
                self._judgements.clear()
            judgement = self._judgements[key] = self._judge(request)
        return judgement

    def answer(self, request: RequestEvent) -> str:
        return Reply(request).answer(self._load.answer)

    def _judge(self, request: RequestEvent) -> Judgement:
        load = self._load
        expected = acceptable_answers(request)
        nothing = 0.0 if expected else float("nan")
        if request["end"] != "reply":
            return Judgement(Outcome.TIMEOUT if request["end"] == "timeout" else Outcome.ERROR, nothing)
        reply = Reply(request)
        if reply.status in _REFUSALS or reply.carries(load.declined):
            return Judgement(Outcome.DECLINED, nothing)
        if not 200 <= reply.status < 300:
            return Judgement(Outcome.ERROR, nothing)

        marked = reply.carries(load.fallback)
        right = Outcome.FALLBACK if marked else Outcome.OK
        unjudged = reply.may_hide(load.declined) or (not marked and reply.may_hide(load.fallback))
        if load.answer is None and not expected:
            return Judgement(right, nothing, marked, not marked, unjudged)
        answer = reply.answer(load.answer)
        if not answer:
            return Judgement(Outcome.WRONG, nothing, marked, False, reply.truncated)
        if not expected:
            return Judgement(right, nothing, marked, not marked, unjudged)
        if reply.truncated:
            answer = answer.rpartition(" ")[0]  # The last word may be half of another.
        score = self._score(answer, expected)
        unjudged |= reply.truncated and not (self._task.settled_by_prefix and score == 1)
        outcome = right if self._threshold.holds(score) else Outcome.WRONG
        return Judgement(outcome, score, marked, not marked, unjudged)

    def _score(self, answer: str, expected: list[str]) -> float:
        key = hash((answer, *expected))
        if key not in self._scores:
            if len(self._scores) >= _MOST_REMEMBERED:
                self._scores.clear()
            self._scores[key] = max(self._task.score(answer, one) for one in expected)
        return self._scores[key]
