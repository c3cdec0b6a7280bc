"""A streamed answer: its text, and when each piece of it came. No I/O."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import monotonic
from typing import Any

from testbed.history.causes import STREAM_ERROR
from testbed.workload.failures import Failure

LONGEST_TEXT = 256 * 2**10
_LONGEST_LINE = 2**20
_LINE_END = re.compile(rb"\r\n|\r|\n")


class Stream(ABC):
    END: str  # What a whole stream ends with, for messages.

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self.ended = False
        self.first: float | None = None
        self.last = 0.0
        self.stall = 0.0
        self._clock = clock
        self._received_at = 0.0
        self._pieces: list[str] = []
        self._piece_count = 0
        self._length = 0
        self._counted: int | None = None  # By the server.
        self._has_reasoned = False
        self._unread = b""
        self._after_return = False

    @property
    def truncated(self) -> bool:
        return self._length > LONGEST_TEXT

    @property
    def tokens(self) -> int:
        """A server's count includes any reasoning, which came before the time that these are divided by."""
        return self._piece_count if self._has_reasoned else self._counted or self._piece_count

    def feed(self, data: bytes) -> None:
        """Lines are split as bytes, since a chunk may end inside a character."""
        self._received_at = self._clock()
        fresh = data.removeprefix(b"\n") if self._after_return else data
        self._after_return = data.endswith(b"\r")
        *lines, self._unread = _LINE_END.split(self._unread + fresh)
        if len(self._unread) > _LONGEST_LINE:
            raise Failure("a line of the stream is too long")
        for line in lines:
            self._read(line)

    def text(self) -> str:
        """Call it at the body's end. Raises Failure unless the answer is whole."""
        self._read(self._unread)
        self._read(b"")
        if not self.ended:
            raise Failure(f"the stream ended without {self.END}")
        text = "".join(self._pieces)[:LONGEST_TEXT]
        # JSON may spell a character as two escapes, and a server may send them in different chunks.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _read(self, line: bytes) -> None:
        if not self.ended:
            try:
                self._on_line(line.decode("utf-8", "replace").removeprefix("\ufeff"))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise Failure("the stream is not in the protocol's format") from error

    @abstractmethod
    def _on_line(self, line: str) -> None: ...

    def _parsed(self, text: str) -> Any:
        chunk = json.loads(text)
        if error := chunk.get("error"):
            message = error.get("message", error) if isinstance(error, dict) else error
            raise Failure(f"{STREAM_ERROR}: {str(message)[:200]}")
        return chunk

    def _add(self, message: dict[str, Any], tokens: object = None) -> None:
        """Takes the content of a chat message or of a part of one. A call of a tool is content too."""
        self._has_reasoned |= any(message.get(key) for key in ("reasoning_content", "reasoning", "thinking"))
        if isinstance(tokens, int) and tokens > 0:
            self._counted = tokens
        piece = message.get("content") or message.get("refusal") or ""
        if isinstance(piece, list):
            piece = "".join(part.get("text") or "" for part in piece)
        for call in message.get("tool_calls") or ():
            name, arguments = (call.get("function", {}).get(key) or "" for key in ("name", "arguments"))
            piece += f"{name} " * bool(name) + (
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )
        if not piece or (self.first is None and piece.isspace()):
            return
        if self.first is None:
            self.first = self.last = self._received_at
        self.stall, self.last = max(self.stall, self._received_at - self.last), self._received_at
        self._piece_count += 1
        if not self.truncated:
            self._length += len(piece)
            self._pieces.append(str(piece))
