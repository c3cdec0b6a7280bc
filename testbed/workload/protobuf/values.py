"""JSON to and from protobuf. Unlike in the standard mapping, `bytes` that are text stand as text."""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor

from testbed.workload.placeholders import Base64, to_json
from testbed.workload.protobuf.tensors import with_data


def to_wire(value: Any, kind: Any) -> bytes:
    """`kind` is a message class. Bytes alone are a chunk of sound, for its one field that can hold them."""
    if isinstance(value, bytes):
        return bytes(kind(**{_field_for_sound(kind): value}).SerializeToString())
    try:
        if not isinstance(value, dict):
            raise TypeError("a message is keys and values")
        standard = _with_bytes(value, kind.DESCRIPTOR, _as_base64)
        message = json_format.ParseDict(standard, kind(), descriptor_pool=kind.DESCRIPTOR.file.pool)
        if missing := message.FindInitializationErrors():
            raise TypeError(f"it lacks {', '.join(missing)}")
    except (json_format.ParseError, TypeError) as error:
        said = " ".join(str(error).split())[:400]
        raise ValueError(f"the request is no {kind.DESCRIPTOR.full_name}: {said}") from error
    return bytes(message.SerializeToString())


def from_wire(data: bytes, kind: Any) -> str:
    """Fields at their default are written too, or class 0 would be no answer."""
    value = json_format.MessageToDict(
        kind.FromString(data),
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
        descriptor_pool=kind.DESCRIPTOR.file.pool,
    )
    return to_json(_with_bytes(with_data(value), kind.DESCRIPTOR, _as_text))


def _field_for_sound(kind: Any) -> str:
    fields = [f.name for f in kind.DESCRIPTOR.fields if f.type == f.TYPE_BYTES and not f.is_repeated]
    if len(fields) != 1:
        example = f'audio: {{message: {{{fields[0] if fields else "FIELD"}: "{{{{ chunk }}}}"}}}}'
        raise ValueError(f"say where the sound goes in a {kind.DESCRIPTOR.full_name}, as in {example}")
    return str(fields[0])


def _as_base64(text: str) -> str:
    return text if isinstance(text, Base64) else Base64.of(text.encode())


def _as_text(encoded: str) -> str:
    text = b64decode(encoded).decode(errors="surrogateescape")
    return text if "".join(text.split()).isprintable() else encoded


def _with_bytes(value: Any, message: Any, change: Callable[[str], str]) -> Any:
    """What is not of the message's shape is left for the parser to refuse."""
    if not isinstance(value, dict) or message.full_name.startswith("google.protobuf."):
        return value
    fields = {name: field for field in message.fields for name in (field.name, field.json_name)}
    return {k: _in_field(v, fields[k], change) if k in fields else v for k, v in value.items()}


def _in_field(value: Any, field: Any, change: Callable[[str], str]) -> Any:
    if field.type == FieldDescriptor.TYPE_BYTES and isinstance(value, str):
        return change(value)
    inner = field.message_type
    if inner is None and field.type != FieldDescriptor.TYPE_BYTES:
        return value
    if isinstance(value, list):
        return [_in_field(item, field, change) for item in value]
    if inner is not None and inner.GetOptions().map_entry and isinstance(value, dict):
        return {key: _in_field(item, inner.fields_by_name["value"], change) for key, item in value.items()}
    return value if inner is None else _with_bytes(value, inner, change)
