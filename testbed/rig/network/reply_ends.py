"""Tells an HTTP/1 reply that is whole from one that stalled or was cut. No I/O."""

import re

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,12})\r\n", re.IGNORECASE)
_CHUNKED = re.compile(rb"\r\ntransfer-encoding:[^\r]*chunked", re.IGNORECASE)
# With any trailers. Its blank line may come by itself.
_LAST_CHUNK = re.compile(rb"(?:(?:\A|\r\n)0\r\n(?:[^\r]+\r\n)*|\A)\r\n\Z")
_NO_BODY = (101, 204, 304)


class ReplyEnd:
    """Where the bytes that were kept do not show, a reply is taken to be whole."""

    def __init__(self, first: bytes, status: int, route: str) -> None:
        head, blank_line, _ = first.partition(b"\r\n\r\n")
        self._is_chunked = bool(_CHUNKED.search(head))
        length = _LENGTH.search(head + b"\r\n")
        self._size = len(head + blank_line) + int(length[1]) if length else None
        self._has_body = bool(blank_line) and status not in _NO_BODY and not route.startswith("HEAD")
        self.ends_by_closing = not (length or self._is_chunked)
        self.is_unfinished = self._has_body

    def see(self, data: bytes, size: int, received: int) -> None:
        """Takes the start and the size of the furthest segment, and the count of all bytes up to its end."""
        if self._is_chunked:
            is_last = size > len(data) or bool(_LAST_CHUNK.search(data))
        else:
            is_last = self._size is not None and received >= self._size
        self.is_unfinished = self._has_body and not is_last
