"""What a rig in a container needs of the user's side. It comes down the pipe, ahead of the orders."""

import io
import json
import os
import sys
import tarfile
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection
from typing import BinaryIO

from pydantic import BaseModel

from testbed.wire.paths import on_the_rig

_BLOCK = 3 * 2**18


class UsersFiles(BaseModel):
    """The controller's view of the files, for a rig in a container on the same host to join."""

    pid: int
    mount_namespace: int  # Its inode, which shows that the pid is the right process's.
    engine_socket: str


class Opening(BaseModel):
    environment: dict[str, str] = {}
    users_files: UsersFiles | None = None
    files_follow: bool = False


class _Lines(io.RawIOBase):
    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._send(b64encode(data).decode())
        return len(data)


def _as_shared(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """A Mac's or Windows' owners mean nothing in a container, so any user there may do what this one may."""
    if sys.platform == "win32":  # It has no mark for a program.
        member.mode, member.linkname = 0o777, member.linkname.replace("\\", "/")
    elif sys.platform == "darwin":
        member.mode |= (member.mode >> 6 & 0o7) * 0o11
    return member


def pack(send: Callable[[str], None], opening: Opening, paths: Collection[str]) -> None:
    send(json.dumps(opening.model_copy(update={"files_follow": bool(paths)}).model_dump()))
    if paths:
        with tarfile.open(fileobj=_Lines(send), mode="w|", bufsize=_BLOCK) as archive:
            for path in paths:
                archive.add(os.path.realpath(path), on_the_rig(path), filter=_as_shared)
        send("")


class _Unlined(io.RawIOBase):
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self.ended = pipe, False

    def read(self, size: int = -1) -> bytes:
        data = b"" if self.ended else b64decode(self._pipe.readline())
        self.ended = not data
        return data


def unpack(pipe: BinaryIO) -> Opening:
    """Files land at the paths that they had, in the container's own layer."""
    # By `json`, which carries a variable that is not UTF-8.
    opening = Opening.model_validate(json.loads(pipe.readline() or sys.exit()))
    os.environ.update(opening.environment)
    if opening.files_follow:
        stream = _Unlined(pipe)
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.extraction_filter = lambda member, _: member  # The user's own. 3.11.2 has no `filter`.
            archive.extractall("/", numeric_owner=True)
        while stream.read():
            pass
    return opening
