"""The faults that a proxy in front of a service applies."""

import json
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from testbed.faults.needs import Needs
from testbed.faults.timed import Timed
from testbed.spec.base import Name, Problem
from testbed.spec.numbers import as_number
from testbed.spec.quantities import ByteCount, Duration, PositiveDuration, Share, parse_share, typed
from testbed.spec.services import Port
from testbed.spec.suggest import unknown

# Each toxic's attributes. Toxiproxy ignores any other, and then does nothing.
TOXICS: dict[str, tuple[str, ...]] = {
    "latency": ("latency", "jitter"),
    "bandwidth": ("rate",),
    "slow_close": ("delay",),
    "timeout": ("timeout",),
    "reset_peer": ("timeout",),
    "slicer": ("average_size", "size_variation", "delay"),
    "limit_data": ("bytes",),
    "packet_loss": ("loss_rate", "correlation"),
    "noop": (),
}
_WORKS_WITH_NO_ATTRIBUTE = ("timeout", "reset_peer", "noop")


class Proxied(Timed):
    service: Name
    port: Port | None = Field(None, description="Default: the one port that the scenario uses")


def _as_body(value: object) -> object:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class HttpFault(Proxied):
    fault: Literal["http"]
    path: str = Field("/", pattern="^/", description="This path and those under it. * matches anything")
    share: Share = 1
    status: int | None = Field(None, ge=200, le=599)
    retry_after: Duration | None = None
    body: Annotated[str, BeforeValidator(_as_body, json_schema_input_type=JsonValue)] | None = None
    delay: PositiveDuration | None = None
    cut_after: ByteCount | None = None
    stall_after: ByteCount | None = None

    @model_validator(mode="after")
    def _does_one_sensible_thing(self) -> Self:
        if self.retry_after is not None and self.status is None:
            raise Problem("needs a status, such as 429", "retry_after")
        if (self.retry_after or 0) % 1:
            raise Problem("HTTP gives this in whole seconds", "retry_after")
        replaces = self.status is not None or self.body is not None
        breaks = [key for key in ("cut_after", "stall_after") if getattr(self, key) is not None]
        if len(breaks) + replaces > 1:
            raise Problem("a reply is replaced, cut or stalled, but only one of these", breaks[-1])
        if not (replaces or breaks or self.delay):
            raise ValueError("an http fault needs a status, body, delay, cut_after or stall_after")
        return self

    def needs(self) -> Needs:
        return Needs(http_proxies=frozenset([(self.service, self.port or 0)]))


def _toxicity(value: object) -> object:
    number = as_number(value)
    return parse_share(number) if isinstance(number, str) else number


class Toxic(Proxied):
    fault: Literal["toxic"]
    type: str = Field(json_schema_extra={"enum": list(TOXICS)})
    stream: Literal["downstream", "upstream"] = "downstream"
    toxicity: Annotated[float, typed(_toxicity)] = Field(1, gt=0, le=1)
    attributes: dict[str, Annotated[JsonValue, BeforeValidator(as_number)]] = Field(
        {}, description="In Toxiproxy's own units, as bare numbers"
    )

    @model_validator(mode="after")
    def _known_to_toxiproxy(self) -> Self:
        if self.type not in TOXICS:
            raise Problem(unknown("toxic", self.type, TOXICS), "type")
        valid = TOXICS[self.type]
        for name, value in self.attributes.items():
            if name not in valid:
                raise Problem(unknown(f"attribute of {self.type}", name, valid), "attributes", name)
            if self.type == "packet_loss":
                if not isinstance(value, int | float) or not 0 <= value <= 1:
                    raise Problem("must be a number from 0 to 1", "attributes", name)
            elif type(value) is not int or not 0 <= value < 2**31:
                raise Problem("must be a whole number with no unit, as Toxiproxy has it", "attributes", name)
        if self.type not in _WORKS_WITH_NO_ATTRIBUTE and valid[0] not in self.attributes:
            raise Problem(f"{self.type} needs the attribute {valid[0]}", "attributes")
        return self

    def needs(self) -> Needs:
        return Needs(toxiproxies=frozenset([(self.service, self.port or 0)]))
