"""The secret that `record` and `endpoint` share."""

import os
from typing import Annotated

import typer

from testbed.errors import InputError

_SHORTEST = 12

KeyOption = Annotated[
    str | None,
    typer.Option(metavar="SECRET", envvar="TESTBED_KEY", help="The same for an endpoint and its recorders."),
]


def read_key(text: str | None) -> bytes:
    if len(key := (text or "").strip()) < _SHORTEST:
        raise InputError(
            f"set TESTBED_KEY, or --key, to a secret of {_SHORTEST} characters or more, the same at both"
            f" ends; for example {os.urandom(12).hex()}"
        )
    return key.encode(errors="surrogateescape")
