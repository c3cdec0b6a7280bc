"""What a request asks in each step and turn, and the answers that those are held to."""

from collections.abc import Callable
from typing import Any, NamedTuple

from testbed.errors import InputError
from testbed.spec.load import MOST_TURNS, Load
from testbed.spec.quantities import format_duration
from testbed.spec.requests import Step
from testbed.workload.datasets.rows import Row, normalised
from testbed.workload.placeholders import HISTORY, Placeholders, Values
from testbed.workload.protocols import PROTOCOLS
from testbed.workload.transports import template_for
from testbed.workload.workload import Fields

Expected = str | list[str]
_SPEAKERS = ("role", "from")
_USERS = ("user", "human")
_TEXTS = ("input", "content", "value")


class Turn(NamedTuple):
    input: str
    expected: Expected | None


class Conversation:
    """Parsed once for a load. A row that does not fit it is a ValueError."""

    def __init__(self, load: Load) -> None:
        self._load, self._steps = load, load.as_steps()
        placeholders = Placeholders()
        self._turns = placeholders.json(load.turns)
        self._expected: dict[int, Callable[[Values], Any]] = {
            index: placeholders.json(step.expected) for index, step in enumerate(self._steps) if step.expected
        }
        if not placeholders.file_fields.isdisjoint(placeholders.fields(set())):
            raise InputError(f"load {load.name!r}: `turns` and `expected` hold text, so leave out the filter")
        self.fields = placeholders.fields(set())  # Those of a row that it uses.
        # The steps that put the row's question just as the last one is asked, and so are earlier turns.
        self.asking = {index for index, step in enumerate(self._steps[:-1]) if self._asks(step)}
        # What the last step may use, beyond the row and what earlier steps saved.
        self.provided = [] if load.turns is None else ["input", HISTORY, *self._steps[-1].save]
        if load.turns is not None and "input" not in _names_in(self._steps[-1]):
            raise InputError(f"load {load.name!r}: with `turns`, write {{{{ input }}}} where each one goes")

    def _asks(self, step: Step) -> bool:
        load, last = self._load, self._steps[-1]
        is_alike = (step.url, step.protocol) == (last.url, last.protocol) and not (step.poll or last.poll)
        is_passed_on = any(path in ("$", load.answer) for path in step.save.values())
        has_answer = load.answer is not None or step.protocol.endswith("-chat")
        is_undecided = step.expected is None and load.turns is None and load.against == "expected"
        return is_alike and has_answer and is_undecided and not is_passed_on and "input" in _names_in(step)

    def steps(self) -> list[Step]:
        """With `turns`, a chat sends the earlier ones before its last message."""
        *earlier, last = self._steps
        if self._load.turns is None or not last.protocol.endswith("-chat") or HISTORY in _names_in(last):
            return self._steps
        messages = PROTOCOLS[last.protocol].as_http(last).json_body.get("messages")
        if not isinstance(messages, list):
            return self._steps
        carried = {"messages": [*messages[:-1], f"{{{{ {HISTORY} }}}}", *messages[-1:]]}
        return [*earlier, last.model_copy(update={"json_body": (last.json_body or {}) | carried})]

    def turns(self, fields: Fields, request_id: str = "id") -> list[Turn]:
        """Empty for a load that has none. The row's `expected` is for the last, unless that has its own."""
        if self._load.turns is None:
            return []
        listed = self._turns(Values(request_id, fields, {}, {}))
        if not isinstance(listed, list):
            raise ValueError("`turns` must be a list, of texts or of {input, expected}")
        turns = [turn for turn in map(_turn, listed) if turn is not None]
        if not 0 < len(turns) <= MOST_TURNS:
            raise ValueError(f"a conversation has 1 to {MOST_TURNS} turns of the user's, not {len(turns)}")
        return [*turns[:-1], Turn(turns[-1].input, turns[-1].expected or fields.get("expected"))]

    def expected_of(self, index: int, fields: Fields) -> Expected | None:
        """For a step before the last."""
        if index in self._expected:
            return _as_expected(self._expected[index](Values("", fields, {}, {})))
        expected: Expected | None = fields.get("expected") if index in self.asking else None
        said = str(fields.get("input")).casefold()
        # "My name is Ana", and then "What is my name?": the first turn tells the answer, and asks nothing.
        tells = any(
            one.casefold() in said for one in ([expected] if isinstance(expected, str) else expected or [])
        )
        return None if tells else expected

    def has_expected(self, fields: Fields) -> bool:
        return "expected" in fields or bool(self._expected) or any(t.expected for t in self.turns(fields))

    def check(self, fields: Fields) -> None:
        for index in self._expected:
            self.expected_of(index, fields)
        later_turns = max(len(self.turns(fields)) - 1, 0)
        paused = sum(step.pause or 0 for step in self._steps) + later_turns * (self._load.pause or 0)
        if paused >= self._load.deadline:
            raise ValueError(
                f"its pauses take {format_duration(paused)}, and the `deadline` that covers them is"
                f" {format_duration(self._load.deadline)}; raise that"
            )


def _names_in(step: Step) -> set[str]:
    try:
        return {name.lower() for name in template_for(step).placeholders.names}
    except ValueError:  # The check of the steps says what is wrong with it.
        return {"input"}


def _as_expected(value: object) -> Expected | None:
    try:
        return normalised(Row("a turn", {"expected": value})).fields.get("expected") or None
    except InputError as error:
        raise ValueError(str(error)) from error


def _turn(item: object) -> Turn | None:
    """None for a recorded message that is not the user's."""
    keys = item if isinstance(item, dict) else {"input": item}
    if str(next((keys[key] for key in _SPEAKERS if key in keys), "user")).lower() not in _USERS:
        return None
    text = next((keys[key] for key in _TEXTS if key in keys), None)
    if not isinstance(text, str) or not text.strip():
        raise ValueError("each turn is a text, or has one as its `input`, `content` or `value`")
    return Turn(text, _as_expected(keys.get("expected")))
