"""`builtin`: the keys of a stand-in, and what reports must say of it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from testbed.spec.base import ExistingPath, Model, Problem, Text
from testbed.spec.harder import Harder
from testbed.spec.quantities import Duration, Rate, Share, format_duration, format_share, parse_rate, typed

BUILTIN_PORT, OLLAMA_PORT = 8000, 11434
_DEFAULTS = {
    "ttft": 0.2,
    "tokens_per_second": 50.0,
    "reply": "This is a simulated reply to: {{ prompt }}",
    "slots": None,
    "queue": 512,
    "rate_limit": None,
    "tool_calls": True,
}


def _tokens_a_second(value: object) -> object:
    return parse_rate(value) if isinstance(value, str) and "/" in value else value


TokenRate = Annotated[float, Field(ge=0.01, le=1e6), typed(_tokens_a_second)]


class StandInKeys(Model):
    builtin: Literal["llm", "replay"] | None = Field(
        None,
        description="`llm` is [a stand-in for a language model](stand-in.md), and `replay` [plays "
        "recorded replies](replay.md)",
    )
    ttft: Annotated[Duration | None, Harder.HIGHER] = Field(
        None,
        description="Time to the first token, and to an embedding, once the request has a slot. "
        "Default: `200ms`",
    )
    tokens_per_second: Annotated[TokenRate | None, Harder.LOWER] = Field(
        None, description="For each request. A token is a word. Default: `50`"
    )
    reply: Text | None = Field(
        None,
        max_length=20_000,
        description="The answer. `{{ prompt }}` stands for the last user message. Default: `This is a "
        "simulated reply to: {{ prompt }}`",
    )
    slots: Annotated[int | None, Harder.LOWER] = Field(
        None, ge=1, le=100_000, description="The requests that it works on at once. Default: no limit"
    )
    queue: Annotated[int | None, Harder.LOWER] = Field(
        None,
        ge=0,
        le=1_000_000,
        description="The requests that may wait for a slot. One more is refused as overloaded. Default:"
        " `512`",
    )
    rate_limit: Annotated[Rate | None, Harder.LOWER] = Field(
        None,
        description="Such as `60/min`. It allows a second's worth at once, and gives the rest a 429 "
        "with `Retry-After`. Default: no limit",
    )
    accuracy: Annotated[Share | None, Harder.LOWER] = Field(
        None,
        description="[Answers from the dataset](stand-in.md#answers-from-the-dataset), right for this share",
    )
    tool_calls: bool | None = Field(
        None, description="`false` calls a tool only where the request forces it. Default: `true`"
    )
    recording: ExistingPath | None = Field(
        None,
        description="For `replay`: a file that `record` saved, of up to 256 MB. Files can be joined "
        "with `cat`",
    )
    ignore: list[Text] | None = Field(
        None,
        description="For `replay`: top-level fields of the body, or keys of the query, that need not "
        "match, such as `[user, metadata]`",
    )

    @model_validator(mode="after")
    def _only_for_builtin(self) -> Self:
        for key in (*_DEFAULTS, "accuracy"):
            if self.builtin != "llm" and getattr(self, key) is not None:
                raise Problem("is only for a service with `builtin: llm`", key)
        for key in ("recording", "ignore"):
            if self.builtin != "replay" and getattr(self, key) is not None:
                raise Problem("is only for a service with `builtin: replay`", key)
        if self.builtin == "replay" and self.recording is None:
            raise Problem("needs a `recording`, which an `external` URL with `record: true` saves", "builtin")
        if self.queue is not None and self.slots is None:
            raise Problem("needs `slots`, since without them no request waits", "queue")
        return self

    def simulation(self) -> dict[str, Any]:
        return _DEFAULTS | {key: getattr(self, key) for key in _DEFAULTS if getattr(self, key) is not None}

    def simulation_note(self, name: str) -> str:
        if self.builtin == "replay":
            return f"{name} replays recorded replies, at their recorded pace however busy it is."
        settings = self.simulation()
        right = "" if self.accuracy is None else f", and set to be right for {format_share(self.accuracy)}"
        return (
            f"{name} is a simulated language model (first token after {format_duration(settings['ttft'])}, "
            f"then {settings['tokens_per_second']:g} a second{right}). Its answers, speed and use of "
            "memory say nothing of a real one."
        )
