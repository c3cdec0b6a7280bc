"""`toxic`: one of Toxiproxy's toxics, in front of a service."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from testbed.faults.base import Surroundings
from testbed.faults.needs import Needs
from testbed.faults.proxied import Proxied
from testbed.faults.ranges import Ranges, Span
from testbed.spec.base import Problem
from testbed.spec.harder import Harder
from testbed.spec.numbers import as_number
from testbed.spec.quantities import format_share, parse_share, typed
from testbed.spec.suggest import unknown

# Each toxic's attributes. Toxiproxy ignores any other, and then does nothing.
TOXICS: dict[str, dict[str, Harder | None]] = {
    "latency": {"latency": Harder.HIGHER, "jitter": Harder.HIGHER},
    "bandwidth": {"rate": Harder.LOWER},
    "slow_close": {"delay": Harder.HIGHER},
    # An early close lets a caller fail fast, and a late one lets its reply through.
    "timeout": {"timeout": None},
    "reset_peer": {"timeout": None},
    "slicer": {"average_size": Harder.LOWER, "size_variation": None, "delay": Harder.HIGHER},
    "limit_data": {"bytes": Harder.LOWER},
    "packet_loss": {"loss_rate": Harder.HIGHER, "correlation": None},
    "noop": {},
}
_WORKS_WITH_NO_ATTRIBUTE = ("timeout", "reset_peer", "noop")
# Not `packet_loss`, which older servers lack. All are for every connection, as Toxiproxy takes no seed.
_DRAWN: dict[str, Ranges] = {
    "latency": {"latency": Span(100, 30_000, whole=True)},
    "bandwidth": {"rate": Span(1, 200, whole=True)},
    "slow_close": {"delay": Span(100, 30_000, whole=True)},
    "timeout": {"timeout": Span(100, 30_000, whole=True)},
    "reset_peer": {"timeout": Span(1, 5000, whole=True)},
    "slicer": {"average_size": Span(2, 500, whole=True), "delay": Span(100, 50_000, whole=True)},
    "limit_data": {"bytes": Span(1, 4096, whole=True)},
}


def _toxicity(value: object) -> object:
    number = as_number(value)
    return parse_share(number) if isinstance(number, str) else number


class Toxic(Proxied):
    rank = 5
    counts = "packets"

    fault: Literal["toxic"]
    type: str = Field(json_schema_extra={"enum": list(TOXICS)}, description="[The toxic](faults.md#toxic)")
    stream: Literal["downstream", "upstream"] = Field(
        "downstream", description="The direction that it acts on"
    )
    toxicity: Annotated[float, typed(_toxicity), Harder.HIGHER] = Field(
        1, gt=0, le=1, description="The share of connections, which Toxiproxy draws without the run's seed"
    )
    attributes: dict[str, Annotated[JsonValue, BeforeValidator(as_number)]] = Field(
        {}, description="In Toxiproxy's own units, as bare numbers"
    )

    @model_validator(mode="after")
    def _known_to_toxiproxy(self) -> Self:
        if self.type not in TOXICS:
            raise Problem(unknown("toxic", self.type, TOXICS), "type")
        valid = list(TOXICS[self.type])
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

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        for port in cls.ports(target, around):
            for toxic, attributes in _DRAWN.items():
                yield {
                    "port": port,
                    "type": toxic,
                    "stream": ("downstream", "upstream"),
                    "attributes": attributes,
                }

    @property
    def noun(self) -> str:
        return f"{self.type.replace('_', ' ')} toxic"

    @property
    def details(self) -> list[str]:
        attributes = [f"{name} {value}" for name, value in self.attributes.items()]
        some = [f"{format_share(self.toxicity)} of connections"] if self.toxicity < 1 else []
        return [self.type, *attributes, self.stream, *some]

    def harder(self, key: str) -> Harder | None:
        section, _, attribute = key.partition(".")
        return TOXICS[self.type].get(attribute) if section == "attributes" else super().harder(key)

    def needs(self) -> Needs:
        return Needs(toxiproxies=frozenset([(self.service, self.port or 0)]))
