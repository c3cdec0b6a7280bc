"""Reads the file that `record: true` saved, which a user may have edited."""

import base64
from pathlib import Path
from typing import Annotated, Self, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    ValidationError,
    model_validator,
)

from testbed.errors import InputError
from testbed.history.exchanges import Exchange
from testbed.spec.document import read_text
from testbed.spec.quantities import LONGEST_TIME

_LARGEST_RECORDING = 256 * 2**20

Seconds = Annotated[float, Field(ge=0, le=LONGEST_TIME)]


def _decodable(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


class _Line(BaseModel):
    url: str = ""
    request: dict[str, str] = Field(min_length=1)
    status: int = Field(ge=200, le=999)
    headers: dict[
        Annotated[str, Field(pattern=r"^[!-9;-~]+$")], Annotated[str, Field(pattern=r"^[^\r\n\x00]*$")]
    ]
    after: Seconds
    pieces: list[tuple[Seconds, Annotated[int, Field(ge=0)]]]
    body: str | None = None
    base64: Annotated[str, AfterValidator(_decodable)] | None = None
    is_cut: bool = False

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.body is None) == (self.base64 is None):
            raise ValueError("needs either `body` or `base64`")
        return self


def read_recording(path: Path) -> list[Exchange]:
    exchanges = []
    for number, line in enumerate(read_text(path, _LARGEST_RECORDING).split("\n"), start=1):
        try:
            if line.strip():
                exchanges.append(
                    cast(Exchange, _Line.model_validate_json(line).model_dump(exclude_none=True))
                )
        except ValidationError as error:
            first = error.errors()[0]
            what = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
            raise InputError(f"{path}:{number}: not a reply as `record: true` saves it: {what}") from error
    if not exchanges:
        raise InputError(f"{path}: holds no recorded reply")
    return exchanges
