"""Sites: what a scenario may say of one, and what it resolves to."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from testbed.spec.base import Model
from testbed.spec.harder import Harder
from testbed.spec.hardware import Hardware, HardwareKey
from testbed.spec.numbers import as_number


class SiteSpec(Model):
    hardware: HardwareKey | None = None
    count: Annotated[int, BeforeValidator(as_number), Harder.HIGHER] = Field(
        1, ge=1, strict=True, description="Copies, each with its own link, services and load"
    )


class Site(Model):
    """A resolved site. `group` is the name that the scenario gave it, which its copies share."""

    group: str
    hardware: Hardware | None = None
