"""Gives each request one of the six outcomes."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple, Self

from testbed.grading.grader import MOST_REMEMBERED, SILENCE, UNGRADED, Grade, Grader
from testbed.grading.replies import Reply, acceptable_answers
from testbed.grading.tasks.own import ScorerFailed
from testbed.history.requests import RequestEvent
from testbed.history.verdicts import Verdicts, never_asked
from testbed.scoring.rule_sightings import RuleSightings
from testbed.spec.load import Load

REFUSALS = (429, 503)


class Outcome(IntEnum):
    """From best to worst. In lower case, the names are the keys of `outcomes` in a result."""

    OK = 0
    FALLBACK = 1
    DECLINED = 2
    WRONG = 3
    ERROR = 4
    TIMEOUT = 5


OUTCOMES = [outcome.name.lower() for outcome in Outcome]
_ANSWERED = ((Outcome.WRONG, Outcome.WRONG), (Outcome.OK, Outcome.FALLBACK))  # By right, then by marked.


class Judgement(NamedTuple):
    outcome: Outcome
    score: float  # NaN where the row has no `expected`.
    errors: int  # As in a Grade.
    words: int
    marked: bool = False  # As a fallback.
    normal: bool = False  # An answer by the normal path: right or wrong, but not empty or unreadable.
    unjudged: bool = False  # Too little of the reply was recorded to be sure of the outcome.


def final_protocol(load: Load) -> str:
    """That of the reply which is scored."""
    return (load.steps[-1] if load.steps else load).protocol


class Judge:
    """Judges the requests of one load."""

    def __init__(
        self, load: Load, reference_answers: Mapping[int | None, str] = {}, verdicts: Verdicts = never_asked
    ) -> None:
        """`reference_answers`, by row, take the place of `expected` under `against: reference`."""
        self._load = load
        self._path = load.answer or ("$.text" if final_protocol(load) == "openai-transcription" else None)
        self._is_chat = final_protocol(load).endswith("-chat")
        self._reference_answers = reference_answers if load.against == "reference" else None
        self._grader = Grader(load, verdicts)
        self.correct = self._grader.correct
        self._own_failure: str | None = None  # The first.
        self.guessed_answers = False  # Whether it had to choose among a reply's fields.
        self._acceptable: dict[int | None, list[str]] = {}  # By row.
        self._headers = [m.header.lower() for m in (*load.fallback, *load.declined) if m.header]
        self.sightings = RuleSightings(load)
        self._judgements: dict[tuple[object, ...], Judgement] = {}  # By a hash of the body, to keep none.
        self._asked, self._all_differ = 0, False

    @classmethod
    def without_grading(cls, load: Load) -> Self:
        """One that takes any answer for right, and so never runs the load's score."""
        return cls(load.model_copy(update={"against": "reference", "score": "exact", "correct": None}))

    def __call__(self, request: RequestEvent) -> Judgement:
        if self._all_differ:
            return self._judge(request)
        self._asked += 1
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
        if "finish" in request or request["end"] == "error":
            key += ("finish" in request, hash(repr((request.get("events"), request.get("raw")))))
        judgement = self._judgements.get(key)
        if judgement is None:
            if len(self._judgements) >= MOST_REMEMBERED:
                # As when each body holds an id or a time. Remembering them then only costs.
                self._all_differ, self._asked = self._asked < 1.2 * MOST_REMEMBERED, 0
                self._judgements.clear()
            judgement = self._judgements[key] = self._judge(request)
        return judgement

    def afresh(self, request: RequestEvent) -> Judgement:
        """For one that is no row of the dataset, such as a turn."""
        return self._judge(request)

    @property
    def scorer_failure(self) -> str | None:
        if why := self._grader.lacks_verdict:
            return f"the judge gave no verdict on some answers, as {why}; those are scored by `facts`"
        failure = self._own_failure
        return failure and f"{failure}; the answers that it could not score are counted as wrong"

    def answer(self, request: RequestEvent) -> str:
        return Reply(request).answer(self._path)

    def as_no_answer(self, request: RequestEvent, marked: bool) -> Judgement:
        return self._unanswered(Outcome.WRONG, self._expected(request), marked)

    def _expected(self, request: RequestEvent) -> list[str]:
        row = request["row"]
        if self._reference_answers is not None:
            answer = self._reference_answers.get(row)
            return [answer] if answer else []
        if row is None or row not in self._acceptable:
            is_silent = self._load.transcribes and request["fields"].get("expected") == ""
            self._acceptable[row] = SILENCE if is_silent else acceptable_answers(request)
        return self._acceptable[row]

    def _unanswered(self, outcome: Outcome, expected: list[str], *flags: bool) -> Judgement:
        _, score, errors, words = self._grader.unanswered(expected)
        return Judgement(outcome, score, errors, words, *flags)

    def _judge(self, request: RequestEvent) -> Judgement:
        load = self._load
        expected = self._expected(request)
        # A stream has sent its 200 by the time that it finds itself too busy, and can only send an error.
        has_said_why = request["end"] == "error" and ("events" in request or "raw" in request)
        if has_said_why and Reply(request).carries(load.declined):
            return self._unanswered(Outcome.DECLINED, expected)
        if request["end"] != "reply":
            return self._unanswered(
                Outcome.TIMEOUT if request["end"] == "timeout" else Outcome.ERROR, expected
            )
        reply = Reply(request)
        self.sightings.add(reply)
        if reply.status in REFUSALS or reply.carries(load.declined):
            return self._unanswered(Outcome.DECLINED, expected)
        if not 200 <= reply.status < 300:
            return self._unanswered(Outcome.ERROR, expected)

        self.sightings.add_answer(reply, expected)
        marked = reply.carries(load.fallback)
        unjudged = reply.truncated and (
            reply.may_hide(load.declined) or (not marked and reply.may_hide(load.fallback))
        )
        grade = UNGRADED
        is_blank_stream = (self._is_chat or "finish" in request) and not request.get("body", "").strip()
        if self._path is not None or expected or is_blank_stream:
            answer = reply.answer(self._path)
            if self._path is None and reply.has_several_fields:
                self.guessed_answers = True
            if not answer and not (expected is SILENCE and reply.is_blank_at(self._path)):
                return self._unanswered(Outcome.WRONG, expected, marked, False, reply.truncated)
            if expected and reply.truncated:
                grade = self._grade(
                    answer.rpartition(" ")[0], expected, request
                )  # It may end in half a word.
                unjudged |= not (self._grader.is_settled_by_prefix(request["fields"]) and grade.score == 1)
            elif expected:
                grade = self._grade(answer, expected, request)
        is_right, score, errors, words = grade
        outcome = _ANSWERED[is_right][marked]
        return Judgement(outcome, score, errors, words, marked, not marked, unjudged)

    def _grade(self, answer: str, expected: list[str], request: RequestEvent) -> Grade:
        try:
            return self._grader(answer, expected, request["fields"])
        except ScorerFailed as failure:
            self._own_failure = self._own_failure or str(failure)
            return Grade(False, 0.0)
