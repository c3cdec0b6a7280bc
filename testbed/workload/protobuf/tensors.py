"""Triton and other KServe servers pack their outputs apart from their names, where no path can read them."""

import struct
from base64 import b64decode
from typing import Any

_FORMATS = {"BOOL": "?", "FP16": "e", "FP32": "f", "FP64": "d"}
_FORMATS |= {"INT8": "b", "INT16": "h", "INT32": "i", "INT64": "q"}
_FORMATS |= {"UINT8": "B", "UINT16": "H", "UINT32": "I", "UINT64": "Q"}


def with_data(reply: Any) -> Any:
    """Gives each output a `data`, as the same servers do over HTTP."""
    inferred = reply.get("infer_response", reply) if isinstance(reply, dict) else None
    if not isinstance(inferred, dict) or not inferred.get("raw_output_contents"):
        return reply
    try:
        pairs = zip(inferred["outputs"], inferred["raw_output_contents"], strict=True)
        outputs = [output | {"data": _unpacked(output["datatype"], b64decode(raw))} for output, raw in pairs]
    except (LookupError, TypeError, ValueError, struct.error):
        return reply
    inferred["outputs"] = outputs
    del inferred["raw_output_contents"]
    return reply


def _unpacked(datatype: str, raw: bytes) -> list[object]:
    if datatype != "BYTES":
        return [number for (number,) in struct.iter_unpack(f"<{_FORMATS[datatype]}", raw)]
    texts: list[object] = []
    end = 0
    while end < len(raw):
        start = end + 4
        end = start + struct.unpack_from("<I", raw, end)[0]
        texts.append(raw[start:end].decode(errors="replace"))
    return texts
