"""A resolved scenario: plain numbers, absolute paths, and every fault at its time."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field

from testbed.errors import InputError
from testbed.faults.occurrence import Fault
from testbed.spec.base import Model
from testbed.spec.card import Application, Card, Weights
from testbed.spec.exploring import Exploring
from testbed.spec.gates import Gate
from testbed.spec.links import Link
from testbed.spec.load import Load
from testbed.spec.prepare import PrepareStep
from testbed.spec.profile import Profile
from testbed.spec.requests import SetupStep
from testbed.spec.services import Service
from testbed.spec.sites import Site
from testbed.spec.suggest import unknown
from testbed.spec.topology import CLOUD
from testbed.spec.traces import TraceFiles

REFERENCE = "reference"
STRESSED = "stressed"
SEVERE = "severe"


class Layout(Model):
    """A system's parts: what runs where, behind which links, and how it is made ready."""

    sites: dict[str, Site]
    links: dict[str, Link]
    services: dict[str, Service]
    setup: list[SetupStep] = []
    copies: dict[str, str] = Field({}, description="Each copy of a service, and the scenario's name for it")

    @property
    def may_make_calls(self) -> bool:
        """Whether one service could call another. The stand-in model and an `external` one call nobody."""
        callers = {
            self.copies.get(key, key) for key, s in self.services.items() if not (s.builtin or s.external)
        }
        return bool(callers) and len({self.copies.get(key, key) for key in self.services}) > 1

    def is_job(self, key: str) -> bool:
        """Whether another service waits for it to finish."""
        waited_for = (service.depends_on.get(key) for service in self.services.values())
        return any(d is not None and d.condition == "service_completed_successfully" for d in waited_for)

    def services_named(self, name: str) -> list[str]:
        """The service of that name, or all of its copies."""
        return [key for key in self.services if name in (key, self.copies.get(key))]

    def services_at(self, url: str) -> list[str]:
        """The service that a URL's host stands for, by any of its names, or all of its copies."""
        host = urlsplit(url).hostname or ""
        return [
            key
            for key, service in self.services.items()
            if host in map(str.lower, (key, self.copies.get(key, key), *service.host_names()))
        ]

    def sites_named(self, name: str) -> list[str]:
        return [key for key, site in self.sites.items() if name in (key, site.group)]

    def way_out(self, site: str) -> str:
        """The site from which `site` would reach the internet."""
        clouds = self.sites_named(CLOUD)
        return site if site in clouds else clouds[0]


class Condition(Layout):
    """A layout, what is played on it, and the gates that it is held to."""

    name: str
    loads: list[Load]
    warmup: float
    duration: float
    faults: list[Fault]
    gates: list[Gate]
    notes: list[str] = []

    @property
    def longest_deadline(self) -> float:
        return max((load.deadline for load in self.loads), default=0)

    @property
    def standbys(self) -> list[str]:
        """The services that a `fallback` rule names."""
        return list(dict.fromkeys(m.service for load in self.loads for m in load.fallback if m.service))

    @property
    def traces(self) -> list[TraceFiles]:
        """Those that its links and faults name."""
        shapes = [*(link.shape for link in self.links.values()), *(fault.spec.shape for fault in self.faults)]
        return [shape.trace for shape in shapes if shape is not None and shape.trace is not None]


class Plan(Model):
    name: str
    seed: int
    application: Application
    folder: str
    profile: Profile
    conditions: dict[str, Condition]
    prepare: list[PrepareStep] = []
    card: Card = Card()
    weights: Weights = Weights()
    explore: Exploring = Field(Exploring(), exclude=True)
    variables: dict[str, str] = Field({}, exclude=True, description="What `${VAR}` gave; never saved")

    def only(self, condition: str | None) -> Self:
        if condition is None:
            return self
        if condition not in self.conditions:
            raise InputError(f"--only: {unknown('condition', condition, self.conditions)}")
        return self.model_copy(update={"conditions": {condition: self.conditions[condition]}})
