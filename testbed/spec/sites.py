"""Sites: what a scenario may say of one, and what it resolves to."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from testbed.spec.base import Model
from testbed.spec.harder import Harder
from testbed.spec.hardware import Hardware, HardwareKey
from testbed.spec.numbers import as_number
from testbed.spec.quantities import Duration


class SiteSpec(Model):
    hardware: HardwareKey | None = Field(
        None, description="A [device](devices.md). A phrase alone is its `preset`. Default: no limits"
    )
    count: Annotated[int, BeforeValidator(as_number), Harder.HIGHER] = Field(
        1,
        ge=1,
        strict=True,
        description="[Copies](traffic.md#many-devices), each with its own link, services and load",
    )
    dns_cache: Annotated[Duration | None, Harder.LOWER] = Field(
        None, description="The site has a resolver of its own, which keeps each answer this long"
    )


class Site(Model):
    """A resolved site. `group` is the name that the scenario gave it, which its copies share."""

    group: str
    hardware: Hardware | None = None
    # Left out where unset, so that the plan of an older sweep keeps its fingerprint.
    dns_cache: float | None = Field(None, exclude_if=lambda seconds: seconds is None)
