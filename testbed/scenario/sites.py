"""Sites: what a scenario may say of one, and what it resolves to."""

from pydantic import Field

from testbed.scenario.base import Model
from testbed.scenario.hardware import Hardware, HardwareKey


class SiteSpec(Model):
    hardware: HardwareKey | None = None
    count: int = Field(1, ge=1, strict=True, description="Copies, each with its own link, services and load")


class Site(Model):
    """A resolved site. `group` is the name that the scenario gave it, which its copies share."""

    group: str
    hardware: Hardware | None = None
