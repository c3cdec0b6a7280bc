"""Which way a key is harder on the system. Its field says so, as in `Annotated[Duration, Harder.HIGHER]`.

A key that can cut either way, such as a queue's length, declares nothing.
"""

from enum import StrEnum

from pydantic.fields import FieldInfo


class Harder(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


def declared_by(field: FieldInfo) -> Harder | None:
    return next((mark for mark in field.metadata if isinstance(mark, Harder)), None)
