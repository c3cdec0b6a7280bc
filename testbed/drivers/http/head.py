"""Mends a reply's headers where they break the standard in ways that curl and browsers forgive."""

import re

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELD = re.compile(rb"([\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)")
_STATUS = re.compile(rb"HTTP/(1\.\d) +(\d{3})\b", re.IGNORECASE)
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


def tidied(message: bytes) -> bytes | None:
    """None until the final reply's headers have all come. Raises ValueError for what cannot be mended."""
    while True:
        message = message.lstrip(b"\r\n")
        if not b"HTTP/".startswith(message[:5].upper()):
            raise ValueError("not HTTP")
        head, *rest = _BLANK_LINE.split(message, 1)
        if not rest:
            return None
        if not (status := _STATUS.match(head)):
            raise ValueError("no status")
        if int(status[2]) >= 200:
            lines = [b"HTTP/%s %s " % status.groups(), *map(b": ".join, _fields(head))]
            return b"\r\n".join([*lines, b"", rest[0]])
        message = rest[0]


def _fields(head: bytes) -> list[tuple[bytes, bytes]]:
    matches = map(_FIELD.fullmatch, _FOLD.sub(b" ", head).splitlines()[1:])
    fields = [(match[1].lower(), _CONTROL.sub(b" ", match[2]).strip()) for match in matches if match]
    framing: dict[bytes, list[bytes]] = {b"transfer-encoding": [], b"content-length": []}
    for name, said in framing.items():
        parts = (part.strip().lower() for key, value in fields if key == name for part in value.split(b","))
        said += dict.fromkeys(part for part in parts if part != b"identity")
    # Chunks outrank a length. Lengths that differ are left for the parser to refuse.
    stated = [(name, b", ".join(said)) for name, said in framing.items() if said]
    return [field for field in fields if field[0] not in framing] + stated[:1]
