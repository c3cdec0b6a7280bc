"""`toxic`: one of Toxiproxy's toxics, in front of a service."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from testbed.faults.needs import Needs
from testbed.faults.proxied import Proxied
from testbed.spec.base import Problem
from testbed.spec.numbers import as_number
from testbed.spec.quantities import parse_share, typed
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


def _toxicity(value: object) -> object:
    number = as_number(value)
    return parse_share(number) if isinstance(number, str) else number


class Toxic(Proxied):
    rank = 5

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
