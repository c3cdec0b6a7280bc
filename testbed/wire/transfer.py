"""What a rig in a container needs of the user's side. It comes down the pipe, ahead of the job."""

import io
import json
import os
import sys
import tarfile
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection
from typing import BinaryIO

_BLOCK = 3 * 2**18


class _Lines(io.RawIOBase):
    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._send(b64encode(data).decode())
        return len(data)


def pack(send: Callable[[str], None], environment: dict[str, str], paths: Collection[str]) -> None:
    send(json.dumps({"environment": environment, "files": bool(paths)}))
    if paths:
        with tarfile.open(fileobj=_Lines(send), mode="w|", bufsize=_BLOCK) as archive:
            for path in paths:
                archive.add(os.path.realpath(path), path)
        send("")


class _Unlined(io.RawIOBase):
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self.ended = pipe, False

    def read(self, size: int = -1) -> bytes:
        data = b"" if self.ended else b64decode(self._pipe.readline())
        self.ended = not data
        return data


def unpack(pipe: BinaryIO) -> None:
    """Files land at the paths that they had, in the container's own layer."""
    opening = json.loads(pipe.readline() or sys.exit())
    os.environ.update(opening["environment"])
    if opening["files"]:
        stream = _Unlined(pipe)
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.extraction_filter = lambda member, _: member  # The user's own. 3.11.2 has no `filter`.
            archive.extractall("/", numeric_owner=True)
        while stream.read():
            pass
