"""`verify`: how to learn which writes arrived."""

import re
from typing import Annotated, Self
from urllib.parse import unquote

from pydantic import Field, model_validator

from testbed.spec.base import Model, Name, Problem, Text
from testbed.spec.harder import Harder
from testbed.spec.quantities import PositiveDuration
from testbed.spec.rules import JsonPath
from testbed.spec.transports import check_mqtt
from testbed.spec.urls import ListingUrl, topic_of, transport_of

_TOPIC_FILTER = re.compile(r"((\+|[^/+#]*)/)*(#|\+|[^/+#]*)")


class Verify(Model):
    site: Name | None = Field(
        None, alias="from", description="The site that asks. Default: that of the service that is asked"
    )
    url: ListingUrl = Field(description="What lists the writes, or an MQTT topic to subscribe to")
    headers: dict[str, Text] = Field({}, description="Sent when it is asked")
    ids: JsonPath | None = Field(
        None, description="Every `{{ id }}` that has arrived, once for each time that it did. MQTT needs none"
    )
    every: PositiveDuration = Field(1, description="How often it is asked")
    within: Annotated[PositiveDuration, Harder.LOWER] = Field(
        60, description="How long to watch for them, and for duplicates, after the last request"
    )

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if transport_of(self.url) == "mqtt":
            check_mqtt(self.headers, self.url)
            if "{{" in self.url or not _TOPIC_FILTER.fullmatch(unquote(topic_of(self.url))):
                raise Problem(
                    "a subscription has no {{ field }}; + is any one level, and a last # all", "url"
                )
        elif self.ids is None:
            raise Problem("the key 'ids' is missing", "ids")
        return self
