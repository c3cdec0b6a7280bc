"""A trial's services: each is made, then started once those that it depends on are ready."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from testbed.rig.control import Control
from testbed.rig.hardware.devices import Devices
from testbed.rig.network.network import Network
from testbed.rig.runtime.container import Container
from testbed.rig.runtime.external import ExternalRelay
from testbed.rig.runtime.holders import Holders
from testbed.rig.runtime.instance import Instance, Placement, Provisions
from testbed.rig.runtime.own_program import StandIn
from testbed.rig.runtime.process import LocalProcess
from testbed.rig.runtime.readiness import await_ready, note_restarts
from testbed.rig.runtime.supervisor import Supervisor
from testbed.spec.external import external_note
from testbed.spec.topology import DEVICE
from testbed.wire.trials import System


class Services(ExitStack):
    def __init__(self, control: Control, system: System) -> None:
        super().__init__()
        self._control, self._system = control, system
        self._supervisors: dict[str, Supervisor] = {}
        self._watchers: list[threading.Thread] = []
        self.callback(self._stop)

    def named(self, name: str) -> list[Supervisor]:
        """The service of that name, or all of its copies."""
        return [self._supervisors[key] for key in self._system.services_named(name)]

    def on_sites(self, sites: list[str]) -> list[Supervisor]:
        return [service for service in self._supervisors.values() if service.placement.host.site in sites]

    def create(self, provisions: Provisions, network: Network, devices: Devices, holders: Holders) -> None:
        system = self._system

        def supervised(name: str) -> Supervisor:
            self._control.sleep(0)
            service = system.services[name]
            device = devices.by_site[service.site]
            placement = Placement(
                name,
                service,
                network.service_hosts[name],
                device.services[name],
                device.views(name, provisions.scratch),
                device.environment(name) | service.environment,
                device.shown.memory_ceiling,
            )
            instance: Instance
            if name in system.images:
                instance = Container(placement, system, provisions, holders.of(name))
            elif service.builtin or service.external:
                own = StandIn if service.builtin else ExternalRelay
                instance = own(self._control, placement, system, provisions)
            else:
                instance = LocalProcess(placement, system, provisions)
            return Supervisor(
                self._control, placement, instance, device.oom, emulated=name in device.emulated
            )

        with ThreadPoolExecutor(4) as pool:
            self._supervisors = {each.name: each for each in pool.map(supervised, system.services)}

    def start(self) -> None:
        """Returns when all are ready."""
        control, system = self._control, self._system
        ready: set[str] = set()
        for name, service in system.services.items():
            if service.external:
                note = external_note(name, service.external, is_behind_a_link=service.site != DEVICE)
                control.note("external", note)

        def bring_up(supervisor: Supervisor) -> None:
            while not ready.issuperset(supervisor.placement.service.depends_on):
                control.sleep(0.01)
            supervisor.start()
            await_ready(control, supervisor, system)
            ready.add(supervisor.name)
            note_restarts(control, supervisor, system)

        self._watchers = [control.spawn(partial(bring_up, each)) for each in self._supervisors.values()]
        while len(ready) < len(self._supervisors):  # Each has a deadline, and missing it stops the trial.
            control.sleep(0.01)

    def _stop(self) -> None:
        for supervisor in self._supervisors.values():
            supervisor.placement.group.kill()
        for supervisor in self._supervisors.values():
            supervisor.join()
        for watcher in self._watchers:  # A probe must not enter a namespace by a descriptor that is reused.
            watcher.join(1)
