"""The two things that a rig is given: a system, which is up, and trials, which are played on it."""

from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from testbed.faults.needs import Needs
from testbed.faults.occurrence import Fault
from testbed.plan import Layout
from testbed.spec.load import Load
from testbed.spec.ports import HTTPS_PORT, is_given_https
from testbed.spec.traces import Trace
from testbed.workload.workload import Workload


class Image(BaseModel):
    id: str
    content: str  # The same for as long as its files and settings are.
    arch: str
    platform: str | None = None  # Where the image holds several, and this is not the host's.
    emulated: bool = False


class System(Layout):
    folder: str
    images: dict[str, Image]  # Of each service that is a container.
    ports: dict[str, list[int]]  # Those of each service that the loads or other services call.
    scripts: dict[str, Any] = {}  # A `Script`, by the scenario's name for each stand-in that has one.
    is_remote: bool = False  # The engine lacks the user's files.
    lane: int = 0  # Systems that are up side by side have different ones, and so get different cores.

    @property
    def given_https(self) -> list[str]:
        """The services for which the rig answers on port 443."""
        return [key for key, service in self.services.items() if is_given_https(service, self.ports[key])]

    def plain_ports(self, key: str) -> list[int]:
        """Those on which it is known to listen itself, the likeliest first."""
        service = self.services[key]
        probed = service.ready.http and (urlsplit(service.ready.http).port or 80)
        known = [*self.ports[key], service.ready.port, probed, *service.expose]
        return [port for port in dict.fromkeys(known) if port and port != HTTPS_PORT]


class Trial(BaseModel):
    """It starts with new processes, empty queues, no connections, and the files that the first one had."""

    name: str
    seed: int
    loads: list[Load] = []
    workloads: list[Workload] = []
    faults: list[Fault] = []
    traces: dict[str, Trace] = {}  # Those that its links and its faults name.
    warmup: float = 0
    duration: float = 0
    needs: Needs = Needs()  # Those of its faults, and of any that may be asked for while it is held.
    writes_through: bool = False  # The services write to the user's own files.
    own_files: list[str] = []  # What the testbed itself writes meanwhile, such as the run folder.
