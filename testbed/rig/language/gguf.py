"""Reads a GGUF file's header. The `gguf` package makes an array of every token, which takes many seconds."""

import math
import os
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_USUAL_ALIGNMENT = 32
_TYPES = (
    "F32 F16 Q4_0 Q4_1 - - Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS IQ3_XXS IQ1_S "
    "IQ4_NL IQ3_S IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 - - - TQ1_0 TQ2_0 - - - MXFP4"
)
TYPE_NAMES = {number: name for number, name in enumerate(_TYPES.split()) if name != "-"}


class UnreadableModel(Exception):
    """Says why a model's shape cannot be known."""


@dataclass(frozen=True)
class Tensor:
    name: str
    dimensions: tuple[int, ...]  # The length of a row comes first.
    type: str
    size: int

    @property
    def weights(self) -> int:
        return math.prod(self.dimensions)


@dataclass(frozen=True)
class Header:
    fields: dict[str, Any]  # Strings stay bytes, since a token need not be valid UTF-8.
    tensors: list[Tensor]

    def number(self, key: str) -> int:
        """One of the architecture's own fields, or 0."""
        architecture = self.fields.get("general.architecture", b"").decode(errors="replace")
        value = self.fields.get(f"{architecture}.{key}")
        return value if isinstance(value, int) else 0


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = os.fstat(file.fileno()).st_size

    def _take(self, size: int) -> bytes:
        if size > self.size or len(data := self._file.read(size)) < size:
            raise UnreadableModel("its GGUF header is cut short")
        return data

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        data = self._take(count * struct.calcsize(code))
        return struct.unpack(f"<{count}{code}", data)

    def string(self) -> bytes:
        return self._take(int.from_bytes(self._take(8), "little"))

    def values(self, kind: int, count: int) -> list[Any]:
        if kind in _SCALARS:
            return list(self.numbers(_SCALARS[kind], count))
        if kind == _STRING:
            return [self.string() for _ in range(count)]
        if kind == _ARRAY:
            return [self.values(*self.numbers("I"), *self.numbers("Q")) for _ in range(count)]
        raise UnreadableModel(f"its GGUF header has a value of the unknown type {kind}")


def read_header(path: str) -> Header:
    try:
        with open(path, "rb") as file:
            if file.read(8) not in (b"GGUF\2\0\0\0", b"GGUF\3\0\0\0"):
                raise UnreadableModel("its file is not GGUF of version 2 or 3")
            reader = _Reader(file)
            tensor_count, field_count = reader.numbers("Q", 2)
            fields = dict(_field(reader) for _ in range(field_count))
            listed = [_listed_tensor(reader) for _ in range(tensor_count)]
            start = file.tell() + -file.tell() % (fields.get("general.alignment") or _USUAL_ALIGNMENT)
    except OSError as error:
        raise UnreadableModel(f"its file cannot be read ({error.strerror})") from error
    if fields.get("split.count", 1) > 1:
        raise UnreadableModel("it is split over several files")
    # A tensor reaches to the next one, so the size of a type that is newer than this code is known too.
    listed.sort()
    ends = [offset for offset, *_ in listed[1:]] + [reader.size - start]
    if not listed or ends[-1] <= listed[-1][0]:
        raise UnreadableModel("its file lacks its weights")
    tensors = [
        Tensor(name, dimensions, kind, end - offset)
        for (offset, name, dimensions, kind), end in zip(listed, ends, strict=True)
    ]
    return Header(fields, tensors)


def _field(reader: _Reader) -> tuple[str, Any]:
    name, (kind,) = reader.string().decode(errors="replace"), reader.numbers("I")
    return name, reader.values(kind, 1)[0]


def _listed_tensor(reader: _Reader) -> tuple[int, str, tuple[int, ...], str]:
    name = reader.string().decode(errors="replace")
    dimensions = reader.numbers("Q", *reader.numbers("I"))
    (kind,), (offset,) = reader.numbers("I"), reader.numbers("Q")
    return offset, name, dimensions, TYPE_NAMES.get(kind, f"type {kind}")
