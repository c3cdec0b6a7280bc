"""Finds a method's types, in a `.proto` file or in the descriptors that a server gave."""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from testbed.spec.suggest import unknown

_LARGEST_PROTO = 16 * 2**20
_TIME_TO_COMPILE = 60
_NO_ERROR = re.compile(r"^WARNING|^[IW]\d{4} |: warning:")


class Method(NamedTuple):
    request: Any  # A message class.
    reply: Any
    takes_a_stream: bool
    gives_a_stream: bool


@cache
def method_in(descriptors: bytes, url: str) -> Method:
    """`descriptors` is a FileDescriptorSet. Raises ValueError."""
    files = {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file}
    pool, methods = descriptor_pool.DescriptorPool(), {}

    def add(name: str) -> None:
        if (file := files.pop(name, None)) is None:
            return
        for needed in file.dependency:
            add(needed)
        for service in pool.AddSerializedFile(file.SerializeToString()).services_by_name.values():
            methods.update({f"{service.full_name}/{method.name}": method for method in service.methods})

    try:
        for name in list(files):
            add(name)
    except TypeError as error:
        raise ValueError(f"the descriptors are not whole: {error}") from error
    if (method := methods.get(path := urlsplit(url).path[1:])) is None:
        raise ValueError(unknown("method", path, methods) if methods else "the `proto` has no service")
    request, reply = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    return Method(request, reply, method.client_streaming, method.server_streaming)


@cache
def compiled(proto: str) -> tuple[bytes, list[str]]:
    """Its descriptors, and the files that they were read from. Raises ValueError."""
    path = Path(proto)
    if not path.is_file() or path.stat().st_size > _LARGEST_PROTO:
        raise ValueError(f"{path}: `proto` needs a file, of at most {_LARGEST_PROTO // 2**20} MB")
    descriptors = _protoc(path) if path.suffix.lower() == ".proto" else path.read_bytes()
    try:
        names = [file.name for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file]
    except DecodeError as error:
        raise ValueError(f"{path} is neither named .proto nor a descriptor set") from error
    found = (next((f for folder in path.parents if (f := folder / name).is_file()), None) for name in names)
    return descriptors, [proto, *(str(file) for file in found if file and path.suffix.lower() == ".proto")]


def _protoc(path: Path) -> bytes:
    """An import is written from some folder above the file, and which one differs between projects."""
    with tempfile.TemporaryDirectory() as scratch:  # On Windows, protoc could not write to an open file.
        out = Path(scratch, "descriptors")
        # Relative, since protoc splits a folder's name at any colon in it.
        folders = [f"--proto_path={'../' * depth or '.'}" for depth in range(len(path.parents))]
        options = [*folders, "--include_imports", f"--descriptor_set_out={out}", f"./{path.name}"]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options]
        try:
            done = subprocess.run(command, cwd=path.parent, capture_output=True, timeout=_TIME_TO_COMPILE)
        except subprocess.TimeoutExpired as error:
            raise ValueError(f"{path} did not compile within {_TIME_TO_COMPILE} s") from error
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            said = [line for line in lines if not _NO_ERROR.search(line)]
            raise ValueError(f"{path} does not compile: {' '.join(said[:2])[:300]}")
        return out.read_bytes()
