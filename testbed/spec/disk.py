"""A site's storage."""

from typing import Annotated

from pydantic import Field

from testbed.spec.base import Model
from testbed.spec.harder import Harder
from testbed.spec.quantities import ByteRate, parse_size, typed

DiskSize = Annotated[int, Field(ge=16 * 2**20, le=2**42), typed(parse_size)]


class Disk(Model):
    read: Annotated[ByteRate | None, Harder.LOWER] = Field(None, description="A rate, such as `20MB/s`")
    write: Annotated[ByteRate | None, Harder.LOWER] = Field(None, description="The same")
    size: Annotated[DiskSize | None, Harder.LOWER] = Field(
        None, description="Room for all of the site's volumes"
    )
