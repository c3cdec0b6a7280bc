"""What the supervisor needs of a service, whether it is a container or a local process."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from testbed.rig.clocks.site_clock import SiteClock
from testbed.rig.files.isolation import Files
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.fabric import Host
from testbed.rig.storage.sites import Storage
from testbed.rig.tls.trust import Trust
from testbed.spec.services import Service


@dataclass(frozen=True)
class Placement:
    """Where a service runs."""

    name: str
    service: Service
    host: Host
    group: Cgroup
    views: dict[str, Path]  # Files and folders to mount, by the path that each covers.
    environment: dict[str, str]
    memory_ceiling: int | None  # The most that its own cgroup may show as its limit.


@dataclass(frozen=True)
class Provisions:
    """What all the services of a trial draw on."""

    api: Any
    tag: str
    scratch: Path
    files: Files
    storage: Storage
    authority: str | None  # A certificate that they must trust.
    clocks: dict[str, SiteClock]  # By site.

    def clock_for(self, placement: Placement) -> SiteClock | None:
        is_ours = placement.service.builtin or placement.service.external
        return None if is_ours else self.clocks.get(placement.host.site)

    def trust_for(self, placement: Placement, inherited: Mapping[str, str]) -> Trust | None:
        if self.authority is None or placement.service.builtin or placement.service.external:
            return None
        folder = self.scratch / f"trust-{placement.name}"
        return Trust(self.authority, folder, {**inherited, **placement.environment})


class Instance(Protocol):
    health_test: list[str]  # In Docker's form; empty if there is none.
    exposed_ports: list[int]

    def start(self) -> Iterator[bytes]:
        """Starts it, or starts it again, and gives its output until it exits."""

    def wait(self) -> int:
        """Its exit code, once it has one. Death by a signal is 128 plus the signal's number."""

    def execute(self, command: list[str], seconds: float) -> tuple[int | None, str]:
        """Runs a command beside it. The exit code is None if that took longer than `seconds`."""
