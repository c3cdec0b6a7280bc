"""How many of a prompt's tokens the board has to read: its length, less what an earlier call left behind."""

from collections import deque
from dataclasses import dataclass, field

from testbed.rig.language.vocabulary import Token

_SLACK = 8  # How far our own count of cached tokens may fall short of a server's, and not be preferred.


@dataclass(eq=False)
class Prompt:
    tokens: list[Token]  # As we split it.
    context: int  # The most that the server reads.
    reuses: bool = True
    path: str = ""  # Of its endpoint, which decides whether a template is put around it.
    parts: int = 1  # Texts that do not look at each other.
    count: int | None = None  # The server's, once it has said.
    cached: int | None = None  # The same, but Ollama never says.
    shared: int | None = None  # Its first tokens that were in the cache, or None if that was empty.
    left_behind: list[list[Token]] = field(default_factory=list)  # The prompt and reply, in each spelling.


class PromptCache:
    """The board's own, which the host's is not: the host also reads prompts that the board never gets to."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held: deque[Prompt] = deque(maxlen=size + 1)  # The spare one is for `forget`.
        self._preambles: dict[str, int] = {}  # By path: the tokens that a template puts before every prompt.

    def clear(self) -> None:
        self._held.clear()

    def forget(self, prompt: Prompt) -> None:
        """The server refused it, so it took no other's place."""
        if prompt in self._held:
            self._held.remove(prompt)

    def begin(self, prompt: Prompt) -> None:
        if self._held and prompt.reuses:
            held = list(self._held)[-self._size :]
            scored = [(_shared(prompt.tokens, t), h) for h in held for t in (h.tokens, *h.left_behind)]
            shared, best = max(scored, key=lambda pair: pair[0])
            # A prompt that is too long loses its start, and so what it shared.
            prompt.shared = shared if len(prompt.tokens) <= prompt.context else 0
            if shared >= len(best.tokens):  # It carries that conversation on, in its place.
                self._held.remove(best)
                if len(self._held) == self._size:
                    self._held.popleft()
        self._held.append(prompt)

    def learn(self, prompt: Prompt) -> None:
        if prompt.count is not None and prompt.reuses and len(prompt.tokens) < prompt.context:
            more = max(0, prompt.count - len(prompt.tokens))
            self._preambles[prompt.path] = min(more, self._preambles.get(prompt.path, more))

    def counts(self, prompt: Prompt) -> tuple[int, int]:
        """Its tokens, and how many of those are cached, as well as they are known by now."""
        preamble, ours = self._preambles.get(prompt.path, 0), max(1, len(prompt.tokens))
        count = prompt.count or min(prompt.context, ours + preamble)
        if prompt.shared is None:
            return count, 0
        cached = count - round(max(0, count - preamble) * (1 - prompt.shared / ours))
        return count, min(count - 1, cached if prompt.cached is None else min(prompt.cached, cached + _SLACK))


def _shared(one: list[Token], other: list[Token]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
