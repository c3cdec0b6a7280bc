"""What the history keeps of each step and turn. A login's reply holds secrets, so only answers are kept."""

from typing import cast

from testbed.drivers.driver import Reply
from testbed.drivers.step_runner import Played
from testbed.history.requests import StepRecord
from testbed.spec.load import Load
from testbed.workload.conversations import Conversation, Turn
from testbed.workload.workload import Fields


class StepRecorder:
    def __init__(self, load: Load, conversation: Conversation) -> None:
        self._load, self._conversation = load, conversation
        # A status says something else in each step, such as a 202 for a job that was taken.
        self._fallback = [rule for rule in load.fallback if not (rule.status or rule.service)]
        self._headers = [m.header.lower() for m in (*load.fallback, *load.declined) if m.header]

    def records(
        self, played: list[Played], fields: Fields, turns: list[Turn], due: float
    ) -> list[StepRecord]:
        """The reply to the last that was played is in the request's own event."""
        records = []
        for one in played:
            record = StepRecord(at=round(one.began - due, 6), latency=round(one.ended - one.began, 6))
            if one.paused:
                record["paused"] = one.paused
            if one.was_redirected:
                record["redirected"] = True
            if one.stream is not None and (first := one.stream.pace().first) is not None:
                record["ttft"] = round(first - one.began, 6)
            if one is not played[-1] and one.reply is not None:
                self._add_reply(record, one, one.reply, fields, turns)
            records.append(record)
        return records

    def _add_reply(
        self, record: StepRecord, played: Played, reply: Reply, fields: Fields, turns: list[Turn]
    ) -> None:
        record["status"] = reply.status
        if played.turn is not None:
            record["input"], expected = turns[played.turn]
        else:
            expected = self._conversation.expected_of(played.step, fields)
            is_inferred, path = played.step in self._conversation.asking, self._load.answer
            if is_inferred and path and not any(value is not None for value in reply.read().find(path)):
                expected = None  # It gives no answer at all, as when it only opens the conversation.
            if not expected:
                if self._fallback and reply.read().carries(self._fallback):
                    record["marked"] = True
                return
        said = {
            "expected": expected,
            "headers": {name: reply.headers[name] for name in self._headers if name in reply.headers},
            "truncated": reply.truncated,
            **(played.stream.record() if played.stream else {}),
        }
        record.update(cast(StepRecord, {key: value for key, value in said.items() if value}))
        record["body"] = reply.body
