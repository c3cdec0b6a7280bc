"""One site's cgroups, limits and pacing, and the record of what it used."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Final, cast

from testbed.faults.needs import Needs
from testbed.history.devices import ServiceUsage, ServiceWork, UsageEvent
from testbed.rig.control import Control
from testbed.rig.hardware import methods, other_work
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.limits import Limits
from testbed.rig.hardware.oom import OomWatch
from testbed.rig.hardware.unemulated import watch_programs
from testbed.rig.hardware.usage import UsageMeter, cpu_seconds, service_usage
from testbed.rig.hardware.views.proc import ARMV7_CPU, DEFAULT_CPU
from testbed.rig.hardware.views.site import SiteViews
from testbed.rig.hardware.waiting import Waiting
from testbed.spec.board import Ratios
from testbed.spec.hardware import Hardware
from testbed.spec.quantities import format_duration
from testbed.wire.pacer import Modelled, Paced, PaceOrder, Probed, ServiceToPace, SiteToPace
from testbed.wire.trials import System

# What a `pressure` fault leaves, so that the process which takes the memory has room to do so.
_SPARE = 4 * 2**20
_TOTALS: Final = ("busy", "worked", "starved", "behind")


def _model_of(hardware: Hardware) -> Modelled | None:
    calibration = hardware.calibration
    if calibration is None or calibration.ratios is None or calibration.product_probe is None:
        return None
    probed = Probed(general=calibration.probe, inference=calibration.product_probe)
    return Modelled(ratios=cast(Ratios, calibration.ratios), probed=probed)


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
        self.cores = self.hardware.cores or len(cpus)
        self._model = None if self.emulated else _model_of(self.hardware)
        self._works = {name: system.services[name].work for name in names}
        own_names = {site, system.sites[site].group}
        self.is_ever_slowed = bool(self.slowdown > 1 or self._model or own_names & set(needs.pacing))
        self.ask_pacer: Callable[[PaceOrder], Paced] | None = None
        self.limits = Limits(group, self.hardware.budget, cpus if self.hardware.cores else None)
        self._waiting = Waiting(group, control.now())
        self.oom = OomWatch(control, site, group, self.services)
        self._other_work = None if own_names.isdisjoint(needs.other_work) else group.child("other")
        self._meter = UsageMeter(group, self._other_work)
        self._heat: list[float] = []
        self._occupied: dict[str, int] = {}
        self._busy: dict[str, float] = {}
        self.last_work: tuple[float, dict[str, ServiceWork]] = 0, {}  # When it was asked for, and the totals.
        self._sampling = threading.Lock()
        self.shown = SiteViews(self.hardware, cpus, group)
        self._limits_seen = control.now()
        self._noted: set[str] = set()

    def create(self) -> None:
        self.group.create()
        self.limits.apply()
        for group in filter(None, [*self.services.values(), self._other_work]):
            group.create()
        self.oom.start()
        for name in self.emulated:
            watch = partial(watch_programs, self._control, name, self.services[name], self._images[name].arch)
            self._control.spawn(watch)
        self._keep_limits()
        if self.limited:
            self._record_limits()

    def to_pace(self) -> SiteToPace:
        return SiteToPace(
            path=self.group.path,
            unified=self.group.unified,
            cpus=self.cpus,
            cores=self.cores,
            services={n: ServiceToPace(path=g.path, work=self._works[n]) for n, g in self.services.items()},
            other_work=self._other_work.path if self._other_work else None,
            slowdown=self.slowdown,
            model=self._model,
            slowed=self.is_ever_slowed,
        )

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
        # A slow board's cores may be more than the host's, since each needs only a part of one.
        cores = self.cores if self.slowdown > 1 or self._model else len(self.cpus)
        models = {f"{self._images[n].arch} under qemu, as {self._cpu_model(n)}" for n in self.emulated}
        control.emit(
            {
                "type": "limits",
                "t": control.now(),
                "site": self.site,
                "memory": hardware.memory,
                "reserved": hardware.kept_by_os,
                "cores": cores,
                "slowdown": self.slowdown,
                "methods": {
                    "size": methods.size_method(hardware, cores, len(self.cpus), self.group.unified),
                    "speed": "qemu's, not the device's" if models else methods.speed_method(hardware),
                    "instruction_set": "; ".join(sorted(models)) or "this host's",
                },
                "emulated": bool(self.emulated),
            }
        )
        for kind, detail in methods.shortfalls(self.site, hardware, cores, len(self.cpus)):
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

    def _pace(self) -> dict[str, Any]:
        if self.ask_pacer is None:
            return {"starved": self._waiting.total(self._control.now())}
        paced = self.ask_pacer({"site": self.site, "heat": self.heat, "occupied": self._occupied})
        for kind, detail in methods.pacing_troubles(self.site, paced) if self.is_ever_slowed else ():
            if kind not in self._noted:
                self._noted.add(kind)
                self._control.note(kind, detail)
        self._busy = paced["busy_by_service"]
        usage: dict[str, Any] = {name: round(paced[name], 6) for name in _TOTALS}
        if probed := paced["probed"]:
            usage |= {"probe": probed["general"], "product_probe": probed["inference"]}
            usage |= {"services": paced["services"]}
            self.last_work = self._control.now(), paced["services"]
        return usage | {"slowdown": self.slowdown * self.heat}

    def _by_service(self) -> dict[str, ServiceUsage]:
        found = {}
        for name, group in self.services.items():
            with suppress(OSError):  # systemd may take a controller from a slice while nothing runs in it.
                found[name] = service_usage(group)
                if name in self._busy:
                    found[name]["busy"] = round(self._busy[name], 4)
        return found

    def sample(self) -> None:
        with self._sampling:
            self.oom.look()
            self._keep_limits()
            usage: dict[str, Any] = {"type": "usage", "t": self._control.now(), "site": self.site}
            usage |= self._pace() | {"cpu": cpu_seconds(self.group)}
            usage |= self._meter.memory() | {"by_service": self._by_service()}
            busy = max(usage.get("busy", 0) * len(self.cpus) / self.cores, usage["cpu"])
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
