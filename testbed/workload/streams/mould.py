"""Most reads of a stream are the last one again with another token in it, and need not be parsed."""

import json
from typing import NamedTuple, Self

_DECODE = json.JSONDecoder().raw_decode


class Mould(NamedTuple):
    """The bytes of an event, around its JSON string."""

    before: bytes
    after: bytes

    @classmethod
    def of(cls, data: bytes, piece: str) -> Self | None:
        """None unless the piece's place is certain."""
        if not piece.isascii() or data.count(quoted := json.dumps(piece).encode()) != 1:
            return None
        before, _, after = data.partition(quoted)
        return cls(before, after) if before.endswith((b'":', b'": ')) else None

    def piece_in(self, data: bytes) -> str | None:
        if not (data.startswith(self.before) and data.endswith(self.after)):
            return None
        try:
            text = data[len(self.before) : len(data) - len(self.after)].decode()
            piece, end = _DECODE(text) if text.startswith('"') else (None, 0)
        except ValueError:
            return None
        return piece if end == len(text) else None
