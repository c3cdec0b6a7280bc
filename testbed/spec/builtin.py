"""`builtin: llm`: the keys of a simulated service, and what reports must say of it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from testbed.spec.base import Model, Problem, Text
from testbed.spec.harder import Harder
from testbed.spec.quantities import Duration, format_duration, parse_rate, typed

BUILTIN_PORT = 8000
_DEFAULTS = {"ttft": 0.2, "tokens_per_second": 50.0, "reply": "This is a simulated reply to: {{ prompt }}"}


def _tokens_a_second(value: object) -> object:
    return parse_rate(value) if isinstance(value, str) and "/" in value else value


TokenRate = Annotated[float, Field(ge=0.01, le=1e6), typed(_tokens_a_second)]


class Simulated(Model):
    builtin: Literal["llm"] | None = Field(None, description="A simulated OpenAI-compatible server")
    ttft: Annotated[Duration | None, Harder.HIGHER] = Field(
        None, description="For `builtin`: the time to the first token"
    )
    tokens_per_second: Annotated[TokenRate | None, Harder.LOWER] = None
    reply: Text | None = Field(
        None, max_length=20_000, description="For `builtin`; {{ prompt }} is the last user message"
    )

    @model_validator(mode="after")
    def _only_for_builtin(self) -> Self:
        for key in _DEFAULTS:
            if self.builtin is None and getattr(self, key) is not None:
                raise Problem("is only for a service with `builtin: llm`", key)
        return self

    def simulation(self) -> dict[str, Any]:
        return _DEFAULTS | {key: getattr(self, key) for key in _DEFAULTS if getattr(self, key) is not None}

    def simulation_note(self, name: str) -> str:
        settings = self.simulation()
        return (
            f"{name} is a simulated language model (first token after {format_duration(settings['ttft'])}, "
            f"then {settings['tokens_per_second']:g} a second). Its answers, speed and use of memory say "
            "nothing of a real one."
        )
