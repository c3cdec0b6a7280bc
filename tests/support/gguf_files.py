"""Writes GGUF files whose weights are all zero, and so take no room on disk."""

import struct

from testbed.rig.language.gguf import TYPE_NAMES, Header, Tensor

ALIGNMENT = 32
KINDS = {bool: (7, "?"), int: (4, "I"), float: (6, "f"), bytes: (8, None), list: (9, None)}


def _text(text):
    return struct.pack("<Q", len(text)) + text


def _value(value, in_array=False):
    """Its type's number, and its bytes. llama.cpp wants the whole numbers of an array signed."""
    kind, code = (5, "i") if in_array and isinstance(value, int) else KINDS[type(value)]
    if isinstance(value, list):
        items = [_value(item, True) for item in value]
        return kind, struct.pack("<IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
    return kind, _text(value) if code is None else struct.pack(f"<{code}", value)


def write_gguf(path, header):
    numbers = {name: number for number, name in TYPE_NAMES.items()}
    parts = [b"GGUF", struct.pack("<IQQ", 3, len(header.tensors), len(header.fields))]
    for name, value in header.fields.items():
        kind, data = _value(value)
        parts += [_text(name.encode()), struct.pack("<I", kind), data]
    offset = 0
    for tensor in header.tensors:
        count = len(tensor.dimensions)
        about = struct.pack(f"<I{count}QIQ", count, *tensor.dimensions, numbers[tensor.type], offset)
        parts += [_text(tensor.name.encode()), about]
        offset += tensor.size + -tensor.size % ALIGNMENT
    with open(path, "wb") as file:
        size = file.write(b"".join(parts))
        file.truncate(size + -size % ALIGNMENT + offset)
    return path


def matrix(name, columns, rows, *more):
    """Of 16-bit floats."""
    dimensions = (columns, rows, *more)
    return Tensor(f"{name}.weight", dimensions, "F16", 2 * Tensor("", dimensions, "", 0).weights)


def plain_model(weights, **fields):
    """One layer of that many weights, and a vocabulary in which each letter is a token."""
    letters = [bytes([letter]) for letter in range(0x21, 0x7F)]
    about = {"general.architecture": b"llama", "tokenizer.ggml.model": b"gpt2"}
    about |= {"tokenizer.ggml.tokens": letters} | {f"llama.{key}": value for key, value in fields.items()}
    return Header(about, [matrix("token_embd", 4, 4), matrix("blk.0.ffn_up", 1000, weights // 1000)])
