"""One site's cgroups, limits and pacing, and the record of what it used."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

from testbed.faults.needs import Needs
from testbed.history.devices import UsageEvent
from testbed.rig.control import Control
from testbed.rig.hardware import methods, other_work
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.limits import Limits
from testbed.rig.hardware.oom import OomWatch
from testbed.rig.hardware.usage import UsageMeter, cpu_seconds
from testbed.rig.hardware.views.proc import ARMV7_CPU, DEFAULT_CPU
from testbed.rig.hardware.views.site import SiteViews
from testbed.rig.hardware.waiting import Waiting
from testbed.spec.hardware import Hardware
from testbed.spec.quantities import format_duration
from testbed.wire.pacer import Paced, PaceOrder
from testbed.wire.trials import System

# What a `pressure` fault leaves, so that the process which takes the memory has room to do so.
_SPARE = 4 * 2**20


class Device:
    """One site that has services."""

    def __init__(
        self, control: Control, system: System, needs: Needs, site: str, group: Cgroup, cpus: list[int]
    ) -> None:
        self._control, self._images = control, system.images
        self.site, self.group, self.cpus = site, group, cpus
        self.limited = system.sites[site].hardware is not None
        self.hardware = system.sites[site].hardware or Hardware()
        names = [name for name, service in system.services.items() if service.site == site]
        self.services = {name: group.child(f"v{number}") for number, name in enumerate(names)}
        self.emulated = [name for name in names if name in system.images and system.images[name].emulated]
        # qemu is slower than any device already.
        self.slowdown = 1.0 if self.emulated else self.hardware.slowdown or 1.0
        own_names = {site, system.sites[site].group}
        self.is_ever_slowed = self.slowdown > 1 or not own_names.isdisjoint(needs.pacing)
        self.ask_pacer: Callable[[PaceOrder], Paced] | None = None
        self.limits = Limits(group, self.hardware.budget, cpus if self.hardware.cores else None)
        self._waiting = Waiting(group, control.now())
        self.oom = OomWatch(control, site, group, self.services)
        self._other_work = None if own_names.isdisjoint(needs.other_work) else group.child("other")
        self._meter = UsageMeter(group, self._other_work)
        self._heat: list[float] = []
        self._occupied: dict[str, int] = {}
        self._sampling = threading.Lock()
        self.shown = SiteViews(self.hardware, cpus, group)
        self._limits_seen = control.now()
        self._quota_resets, self._lost_track = 0, False

    def create(self) -> None:
        self.group.create()
        self.limits.apply()
        for group in filter(None, [*self.services.values(), self._other_work]):
            group.create()
        self.oom.start()
        self._keep_limits()
        if self.limited:
            self._record_limits()

    def _cpu_model(self, service: str) -> str:
        is_32_bit = self._images[service].arch == "armv7"
        return ARMV7_CPU if is_32_bit else self.hardware.cpu or DEFAULT_CPU

    def environment(self, service: str) -> dict[str, str]:
        return {"QEMU_CPU": self._cpu_model(service)} if service in self.emulated else {}

    def views(self, service: str, scratch: Path) -> dict[str, Path]:
        """The files and folders to mount in a service, by the path that each covers."""
        model = self._cpu_model(service) if service in self.emulated else None
        is_local = service not in self._images
        return self.shown.write(scratch, self.services[service], is_local=is_local, emulating=model)

    def _record_limits(self) -> None:
        hardware, control = self.hardware, self._control
        models = {f"{self._images[n].arch} under qemu, as {self._cpu_model(n)}" for n in self.emulated}
        control.emit(
            {
                "type": "limits",
                "t": control.now(),
                "site": self.site,
                "memory": hardware.memory,
                "reserved": hardware.kept_by_os,
                "cores": len(self.cpus),
                "slowdown": self.slowdown,
                "methods": {
                    "size": methods.size_method(hardware, len(self.cpus), self.group.unified),
                    "speed": "qemu's, not the device's" if models else methods.speed_method(hardware),
                    "instruction_set": "; ".join(sorted(models)) or "this host's",
                },
                "emulated": bool(self.emulated),
            }
        )
        for kind, detail in methods.shortfalls(self.site, hardware, len(self.cpus)):
            control.note(kind, detail)

    def _keep_limits(self) -> None:
        control = self._control
        lapsed = self.limits.restore()
        if lapsed and (refused := self.limits.unenforced()):
            names = " and ".join(refused)
            control.doubt("limit_not_enforced", f"{self.site}: {names} did not hold; see `testbed doctor`")
            self.limits = Limits(self.group, None, None)  # Once is enough.
        elif lapsed:
            gap = format_duration(control.now() - self._limits_seen)
            detail = (
                f"something reset {' and '.join(lapsed)} of {self.site}, and it was put back within {gap}"
            )
            control.note("limit_restored", detail)
        self._limits_seen = control.now()

    def _pace(self) -> dict[str, float]:
        if self.ask_pacer is None:
            return {"starved": self._waiting.total(self._control.now())}
        slowdown = self.slowdown * self.heat
        paced = self.ask_pacer({"site": self.site, "slowdown": slowdown, "occupied": self._occupied})
        resets = paced["resets"]
        if resets and not self._quota_resets:
            detail = f"something reset the CPU quota of {self.site}, as systemd does when it reloads"
            self._control.note(
                "limit_restored", f"{detail}; it was put back within about 10 ms of its next work"
            )
        self._quota_resets = resets
        if paced["loses_track"] and slowdown > 1 and not self._lost_track:
            self._lost_track = True
            detail = f"the pacer could not keep track of {self.site}'s many threads"
            self._control.note("lost_threads", f"{detail}, so parallel work may be as slow as on one core")
        return {
            "busy": paced["busy"],
            "starved": paced["starved"],
            "probe": paced["probe"],
            "slowdown": slowdown,
        }

    def sample(self) -> None:
        with self._sampling:
            self.oom.look()
            self._keep_limits()
            usage: dict[str, Any] = {"type": "usage", "t": self._control.now(), "site": self.site}
            usage |= self._pace() | {"cpu": cpu_seconds(self.group)}
            usage |= self._meter.memory()
            busy = max(usage.get("busy", 0), usage["cpu"])
            self.shown.refresh(taken=self._meter.taken, cached=usage["memory_file"], busy=busy)
            self._control.emit(cast(UsageEvent, usage))

    @property
    def heat(self) -> float:
        """How many times slower than usual the chip is now."""
        return math.prod(self._heat)

    def occupy(self, service: str, cores: int | None) -> None:
        """Leaves a service unpaced, for whoever holds it to the board's time in another way.

        It takes `cores` of the board's cores from the other services, 0 while it is idle. None ends this.
        """
        with self._sampling:
            self._occupied.pop(service, None)
            if cores is not None:
                self._occupied[service] = cores
            self._pace()

    @contextmanager
    def heated(self, factor: float) -> Iterator[None]:
        self._heat.append(factor)
        try:
            self.sample()
            yield
        finally:
            self._heat.remove(factor)
            self.sample()

    @contextmanager
    def sharing_with(self, *, cpu: float | None, memory: int | None) -> Iterator[None]:
        """Other work takes a share of each core, and some bytes."""
        assert self._other_work is not None
        with ExitStack() as running:
            if memory is not None:
                size = max(1, min(memory, (self.hardware.budget or 0) - _SPARE))
                running.enter_context(other_work.memory_taken([str(self._other_work.folder("memory"))], size))
                self.sample()  # However short the fault, the meter must see whose memory this is.
            if cpu:
                # On v1 the spinners stay out of the memory cgroup, and so out of the OOM killer's reach.
                spared = None if self._other_work.unified else self._other_work.folder("memory").resolve()
                folders = [str(folder) for folder in self._other_work.folders() if folder != spared]
                running.enter_context(other_work.busy_cores(folders, self.cpus, cpu))
            yield
