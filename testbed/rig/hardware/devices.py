"""The sites that have services, and what they share: the host's cores and the pacer."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from testbed.faults.needs import Needs
from testbed.rig.child import Child, start_module
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.device import Device
from testbed.rig.hardware.page_cache import evict, readable_by
from testbed.wire.pacer import Paced, PaceOrder, PacerSetup
from testbed.wire.trials import Image, System


class Devices(ExitStack):
    def __init__(self, control: Control, system: System, needs: Needs, tag: str, *, as_slices: bool) -> None:
        super().__init__()
        self._control, self._system = control, system
        self.by_site: dict[str, Device] = {}
        host_cpus = sorted(os.sched_getaffinity(0))
        first = system.lane * sum(site.hardware.cores or 0 for site in system.sites.values() if site.hardware)
        for number, site in enumerate(dict.fromkeys(s.site for s in system.services.values())):
            hardware = system.sites[site].hardware
            count = min((hardware and hardware.cores) or len(host_cpus), len(host_cpus))
            cpus = sorted(host_cpus[(first + i) % len(host_cpus)] for i in range(count))
            group = Cgroup.top(f"{tag}_s{number}", as_slice=as_slices)
            self.by_site[site] = Device(control, system, needs, site, group, cpus)
            first += count

    def start(self, layers_of: Callable[[Image], list[str]]) -> None:
        system = self._system
        for device in self.by_site.values():
            self.callback(device.oom.close)
            device.create()
        evict(
            path
            for name, service in system.services.items()
            if self.by_site[service.site].hardware.memory
            for path in readable_by(
                service, layers_of(system.images[name]) if name in system.images else None, system.folder
            )
        )
        watched = [device for device in self.by_site.values() if device.limited or device.is_ever_slowed]
        if watched:
            self._start_pacer(watched)

    def _start_pacer(self, devices: list[Device]) -> None:
        process = start_module("testbed.rig.hardware.pacing")
        pacer = Child[PacerSetup | PaceOrder, Paced](self._control, "pacer", process, priority=-20)
        self.callback(pacer.close)
        pacer.send({"sites": {device.site: device.to_pace() for device in devices}})
        pacer.receive()
        for device in devices:
            device.ask_pacer = pacer.ask

    def sample_all(self) -> None:
        for device in self.by_site.values():
            device.sample()
