"""What every kind of fault declares. Other code asks what a fault does, and never which kind it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple, Self, get_args
from urllib.parse import urlsplit

from pydantic import Field

from testbed.faults.needs import Needs
from testbed.faults.ranges import Ranges
from testbed.spec.base import Model, Text
from testbed.spec.carrier import Carrier
from testbed.spec.harder import Harder
from testbed.spec.hardware import Hardware
from testbed.spec.links import Link, Shape
from testbed.spec.load import Load
from testbed.spec.quantities import Duration, PositiveDuration
from testbed.spec.services import Service
from testbed.spec.sites import Site
from testbed.spec.topology import paths_from

TargetKind = Literal["link", "service", "site", "load"]


@dataclass(frozen=True)
class Surroundings:
    """The system that a fault is aimed into."""

    services: dict[str, Service]  # By the scenario's names.
    loads: list[Load]
    sites: dict[str, Site]  # Each copy by its own name,
    links: dict[str, Link]  # and so here.

    def link(self, name: str) -> Link:
        return next(link for key, link in self.links.items() if name in (key, link.group))

    def load(self, name: str) -> Load:
        return next(load for load in self.loads if load.name == name)

    def hardware(self, site: str) -> Hardware | None:
        return next(found.hardware for key, found in self.sites.items() if site in (key, found.group))

    def services_on(self, site: str) -> list[Service]:
        group = self.sites[site].group if site in self.sites else site
        return [service for service in self.services.values() if service.site == group]

    def only_services_cross(self, link: str) -> bool:
        """Whether services talk over it and no load does, so that what it does is the system's to handle."""

        def crosses(start: str, end: str) -> bool:
            one, other = (next(k for k, s in self.sites.items() if n in (k, s.group)) for n in (start, end))
            return any(link in (name, self.links[name].group) for name in paths_from(one, self.links)[other])

        site_of = {
            host.lower(): service.site
            for name, service in self.services.items()
            for host in (name, *service.host_names())
        }
        asked = {(load.site, site_of[str(urlsplit(u).hostname)]) for load in self.loads for u in load.urls()}
        served = set(site_of.values())
        return any(crosses(a, b) for a in served for b in served) and not any(crosses(*way) for way in asked)


class Cut(NamedTuple):
    """No packet crosses a link in these directions. `mode` says what becomes of them."""

    mode: str
    directions: tuple[str, ...]


class AskedWait(NamedTuple):
    """Callers that get this status are told to wait this long."""

    status: int
    seconds: float


class Page(NamedTuple):
    """A reply that is made up, and that says all went well."""

    status: int | None  # None: the service's own.
    body: str
    location: str | None = None  # Of a redirect, which leads to such a page.


class SignIn(NamedTuple):
    """What a link's near end answers, in place of every call that would have crossed it."""

    status: int
    headers: dict[str, str]  # By their names in title case.
    body: str


class FaultKind(Model):
    """An entry of a timeline. A subclass adds its keys, and overrides what is true of it."""

    # Where the kinds are listed, lower ranks come first, and equal ones go by name.
    rank: ClassVar[int] = 100
    # Its key of this name holds the target's name.
    target_kind: ClassVar[TargetKind]
    counts: ClassVar[str] = ""  # What its `touched` holds, in the manual's words.
    stops_processes: ClassVar[bool] = False
    loses_unsynced_writes: ClassVar[bool] = False
    # It takes the site's own cores, memory or disk, so slowness and growth may be its doing.
    competes_for_resources: ClassVar[bool] = False
    # Who needs no name beyond the site does not notice it.
    only_fails_lookups: ClassVar[bool] = False
    # The seconds that lifting it may take, without the rig being late.
    lifting_takes: ClassVar[float] = 0

    name: Text | None = Field(
        None, max_length=100, description="For gates and reports. Default: the kind of fault"
    )
    at: Duration = Field(description="From the end of the warm-up")
    lasts: Annotated[PositiveDuration | None, Harder.HIGHER] = Field(
        None,
        alias="for",
        description="`exec`, and `kill` under a `restart` policy, are over at once without it. Default:"
        " until the last request has ended",
    )
    every: Annotated[PositiveDuration | None, Harder.LOWER] = Field(
        None,
        description="Repeats it until `duration`. The occurrences share a name, and `during NAME` pools them",
    )
    if TYPE_CHECKING:
        fault: str  # Each kind has it as a Literal of its file's name.

    @classmethod
    def word(cls) -> str | None:
        """What `fault` says. A class that kinds only share has none."""
        field = cls.model_fields.get("fault")
        return None if field is None else str(get_args(field.annotation)[0])

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        """The ways to draw one at random, beside its target and times. `resolved` may yet refuse one."""
        if cls.target_kind != "site" or around.services_on(target):
            yield {}

    @property
    def target(self) -> str:
        """A name of the scenario's, which covers all copies, or that of one copy."""
        name: str = getattr(self, self.target_kind)
        return name

    def aims_at(self, kind: TargetKind, *names: str) -> bool:
        return self.target_kind == kind and self.target in names

    @property
    def noun(self) -> str:
        """What a report calls it, as in "power cut of 5 s"."""
        return self.fault.replace("_", " ")

    @property
    def details(self) -> list[str]:
        """What its own keys ask for, a few words each. Never text that may hold a secret."""
        return []

    @property
    def shape(self) -> Shape | None:
        """What it sets on its link, traces and radio included. `Fault.changes` says which fields."""
        return None

    @property
    def cut(self) -> Cut | None:
        return None

    @property
    def carrier(self) -> Carrier | None:
        """What it has the network behind its link do, beside what the link itself says."""
        return None

    @property
    def changes_address(self) -> bool:
        """Whether the connections that were open across its link are dead for good."""
        return False

    @property
    def sign_in(self) -> SignIn | None:
        return None

    @property
    def asked_wait(self) -> AskedWait | None:
        return None

    @property
    def page(self) -> Page | None:
        return None

    @property
    def request_rate(self) -> float | None:
        """What it sets its load's rate to. It then breaks nothing, and the load's schedule plays it."""
        return None

    def needs(self) -> Needs:
        return Needs()

    def is_momentary(self, around: Surroundings) -> bool:
        """Whether, with no `for`, it is over at once, and does not last to the end."""
        return False

    def resolved(self, around: Surroundings) -> Self:
        """With what was left unsaid filled in. Raises a Problem if it cannot be played on this system."""
        return self
