"""A site's storage."""

from typing import Annotated

from pydantic import Field

from testbed.spec.base import Model
from testbed.spec.quantities import ByteRate, parse_size, typed


class Disk(Model):
    read: ByteRate | None = None
    write: ByteRate | None = None
    size: Annotated[int, Field(ge=16 * 2**20, le=2**42), typed(parse_size)] | None = Field(
        None, description="Room for all of the site's volumes"
    )
