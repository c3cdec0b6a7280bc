"""`verify`: how to learn which writes arrived."""

from typing import Annotated

from pydantic import Field

from testbed.spec.base import Model, Name, Text
from testbed.spec.harder import Harder
from testbed.spec.markers import JsonPath
from testbed.spec.quantities import PositiveDuration
from testbed.spec.urls import Url


class Verify(Model):
    site: Name | None = Field(
        None, alias="from", description="Default: the site of the service that is asked"
    )
    url: Url
    headers: dict[str, Text] = {}
    ids: JsonPath = Field(description="Every `{{ id }}` that has arrived, once for each time that it did")
    every: PositiveDuration = 1
    within: Annotated[PositiveDuration, Harder.LOWER] = Field(
        60, description="How long to watch for them, and for duplicates, after the last request"
    )
