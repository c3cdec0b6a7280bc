"""Words about a run."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator

# A recorded log line or error may hold half of a surrogate pair, which JSON in UTF-8 cannot.
Prose = Annotated[str, BeforeValidator(lambda text: str(text).encode(errors="backslashreplace").decode())]


class Remark(BaseModel):
    """A finding about the system, a doubt about the run, or a note on its numbers."""

    kind: str
    text: Prose
    condition: str | None = None
    service: str | None = None
    gate: str | None = None  # The text of the only gate that a doubt bears on.


def some_of(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
