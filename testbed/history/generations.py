"""What the history says of calls to a language model that were held to a board's time."""

from typing import Literal, TypedDict


class Generation(TypedDict):
    model: str
    prompt: int  # Tokens, as the next two are.
    cached: int  # The part of `prompt` that needed no reading.
    written: int
    loading: float  # Seconds, as the next five are.
    reading: float
    writing: float
    total: float  # As its caller saw it, with any wait for its turn.
    late: float  # The part of `total` that the board would not have taken: the host was behind.
    misjudged: (
        float  # How far `reading` is out, as the server counted the prompt after its first token was due.
    )
    fitted: bool  # Published timings cover this board, and models like this. Otherwise it is reasoned.
    spread: tuple[float, float]  # The factor by which `reading`, and `writing`, may be out either way.


class GenerationEvent(Generation):
    """Written when the reply ends, or its caller leaves, if the board had begun on it."""

    type: Literal["generation"]
    t: float
    service: str
    site: str
