"""A helper process's end of the pipe to the rig, for loops that cannot block on it.

Where the helper takes a setup, the rig opens with it and waits for `ready`. Each other order is a Question.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Generic, NotRequired, TypedDict, TypeVar, cast

STDIN = 0

Setup = TypeVar("Setup")
Order = TypeVar("Order")
Answer = TypeVar("Answer")


class Question(TypedDict, Generic[Order]):
    ask: int
    order: Order


class Answered(TypedDict, Generic[Answer]):
    ask: int  # The question's.
    answer: NotRequired[Answer]
    failed: NotRequired[str]


class Channel(Generic[Setup, Order, Answer]):
    def __init__(self) -> None:
        self._partial = bytearray()

    def _read(self) -> list[object]:
        data = os.read(STDIN, 2**16)
        if not data:
            os._exit(0)  # The rig has gone, or waits for this. Nothing is left to flush.
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return [json.loads(line) for line in lines]

    def tell(self, message: object) -> None:
        try:
            sys.stdout.write(json.dumps(message) + "\n")
            sys.stdout.flush()
        except BrokenPipeError:
            os._exit(0)

    def setup(self) -> Setup:
        while not (messages := self._read()):
            pass
        return cast(Setup, messages[0])

    def ready(self) -> None:
        self.tell("ready")

    def answer(self, obey: Callable[[Order], Answer]) -> None:
        """Answers the questions that have arrived. Call it when stdin is readable."""
        for question in cast(list[Question[Order]], self._read()):
            answered: Answered[Answer] = {"ask": question["ask"]}
            try:
                answered["answer"] = obey(question["order"])
            except Exception as error:
                answered["failed"] = f"{type(error).__name__}: {error}"
            self.tell(answered)
