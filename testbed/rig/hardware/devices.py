"""Each site's cgroups, limits and pacing, and the record of what it used."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

from testbed.history.devices import UsageEvent
from testbed.rig.child import Child
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.limits import Limits
from testbed.rig.hardware.oom import OomWatch
from testbed.rig.hardware.qemu import enable_emulation
from testbed.rig.hardware.usage import UsageMeter
from testbed.rig.hardware.views import DEFAULT_CPU, arm_cpuinfo, write_views
from testbed.rig.job import Job
from testbed.scenario.hardware import Hardware
from testbed.scenario.quantities import format_size


class Device:
    """One site that has services."""

    def __init__(self, control: Control, job: Job, site: str, group: Cgroup, first_cpu: int) -> None:
        self._control = control
        self.site, self.group = site, group
        self.limited = job.condition.sites[site].hardware is not None
        self.hardware = job.condition.sites[site].hardware or Hardware()
        names = [name for name, service in job.condition.services.items() if service.site == site]
        self.services = {name: group.child(f"v{number}") for number, name in enumerate(names)}
        self.emulated = [name for name in names if name in job.images and job.images[name].emulated]
        host_cpus = sorted(os.sched_getaffinity(0))
        count = min(self.hardware.cores or len(host_cpus), len(host_cpus))
        self.cpus = sorted(host_cpus[(first_cpu + i) % len(host_cpus)] for i in range(count))
        # qemu is slower than any device already.
        self.slowdown = 1.0 if self.emulated else self.hardware.slowdown or 1.0
        self.limits = Limits(group, self.hardware.memory, self.cpus if self.hardware.cores else None)
        self.oom = OomWatch(control, site, group, self.services)
        self._meter = UsageMeter(group)

    @property
    def cpu_model(self) -> str:
        return self.hardware.cpu or DEFAULT_CPU

    def create(self) -> None:
        self.group.create()
        self.limits.apply()
        for group in self.services.values():
            group.create()
        self.oom.start()
        for name in self.limits.unenforced():
            self._control.doubt(
                "limit_not_enforced", f"{self.site}: {name} did not hold; see `testbed doctor`"
            )
        if self.limited:
            self._record_limits()

    def environment(self, service: str) -> dict[str, str]:
        return {"QEMU_CPU": self.cpu_model} if service in self.emulated else {}

    def views(self, service: str, scratch: Path) -> dict[str, Path]:
        """The files to mount in a service, by the path that each covers."""
        contents = (
            {"/proc/cpuinfo": arm_cpuinfo(self.cpu_model, self.cpus)} if service in self.emulated else {}
        )
        return write_views(scratch / f"views-{service}", contents)

    def _record_limits(self) -> None:
        hardware, control = self.hardware, self._control
        size = [format_size(hardware.memory) + " with no swap"] if hardware.memory else []
        size += [f"{len(self.cpus)} cores"] if hardware.cores else []
        if self.emulated:
            speed, instructions = (
                "qemu's, not the device's",
                f"{hardware.arch} under qemu, as {self.cpu_model}",
            )
        else:
            paced = f"each core {self.slowdown:g} times slower than this host's, uncalibrated"
            speed, instructions = paced if self.slowdown > 1 else "this host's", "this host's"
        held = f"{' and '.join(size)}, read back from cgroup v{1 + self.group.unified}"
        control.emit(
            {
                "type": "limits",
                "t": control.now(),
                "site": self.site,
                "memory": hardware.memory,
                "cores": len(self.cpus),
                "slowdown": self.slowdown,
                "methods": {
                    "size": held if size else "this host's",
                    "speed": speed,
                    "instruction_set": instructions,
                },
                "emulated": bool(self.emulated),
            }
        )
        if (hardware.cores or 0) > len(self.cpus):
            detail = (
                f"{self.site} has {hardware.cores} cores, but this host could give it only {len(self.cpus)}"
            )
            control.note("fewer_cores", f"{detail}, so parallel work is slower here than on the device")

    def sample(self, starved: float) -> None:
        self.oom.look()
        usage = {"type": "usage", "t": self._control.now(), "site": self.site, "starved": starved}
        self._control.emit(cast(UsageEvent, usage | self._meter.memory() | {"cpu": self._meter.cpu()}))


class Devices(ExitStack):
    def __init__(self, control: Control, job: Job, tag: str, *, as_slices: bool) -> None:
        super().__init__()
        self._control, self._job, self._tag = control, job, tag
        self.by_site: dict[str, Device] = {}
        first_cpu = 0
        for number, site in enumerate(dict.fromkeys(s.site for s in job.condition.services.values())):
            group = Cgroup.top(f"{tag}_s{number}", as_slice=as_slices)
            device = self.by_site[site] = Device(control, job, site, group, first_cpu)
            first_cpu += len(device.cpus)

    def start(self, scratch: Path, api: Any) -> None:
        for arch in {image.arch for image in self._job.images.values() if image.emulated}:
            enable_emulation(arch, self._tag, scratch)
        for device in self.by_site.values():
            self.callback(device.oom.close)
            device.create()
        paced = {
            site: {
                "path": d.group.path,
                "unified": d.group.unified,
                "cores": len(d.cpus),
                "slowdown": d.slowdown,
            }
            for site, d in self.by_site.items()
            if d.limited
        }
        if paced:
            self._pacer = Child(self._control, "pacer", "testbed.rig.hardware.pacer", priority=-20)
            self.callback(self._pacer.close)
            self._pacer.ask(paced)

    def sample_all(self) -> None:
        for site, device in self.by_site.items():
            device.sample(self._pacer.ask({"site": site})["starved"] if device.limited else 0)
