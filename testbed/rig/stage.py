"""Builds a condition's whole system: network, devices and services, each torn down in turn."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from testbed.errors import RigError
from testbed.rig.control import Control, Interrupted
from testbed.rig.engine import ENGINE_ERRORS, arch_name, connect
from testbed.rig.hardware.devices import Devices
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.load.setup import run_setup
from testbed.rig.load.workers import Origin, Workers
from testbed.rig.network.calls import CallWatch
from testbed.rig.network.fabric import GENERATOR_SETTINGS, Fabric, Host
from testbed.rig.network.links import Links
from testbed.rig.network.resolver import Resolver
from testbed.rig.owner import is_dead
from testbed.rig.proxies.front import Fronts
from testbed.rig.runtime.container import Container, start_holder
from testbed.rig.runtime.external import ExternalRelay
from testbed.rig.runtime.holder import ensure_holder_image
from testbed.rig.runtime.instance import Instance, Placement
from testbed.rig.runtime.process import LocalProcess
from testbed.rig.runtime.readiness import await_ready, note_restarts
from testbed.rig.runtime.supervisor import Supervisor
from testbed.rig.storage.sites import Storage
from testbed.spec.external import external_note
from testbed.spec.topology import DEVICE
from testbed.wire.job import Job
from testbed.wire.load import Saved

_SAMPLING = 0.5


class Stage(ExitStack):
    def __init__(self, control: Control, job: Job, tag: str) -> None:
        super().__init__()
        self.control, self.job, self.tag = control, job, tag
        self.condition = job.condition
        self.scratch = scratch_root() / tag
        self.api: Any = None
        self.services: dict[str, Supervisor] = {}
        self.service_hosts: dict[str, Host] = {}
        self.load_hosts: dict[str, Host] = {}  # By site.
        self.is_over = False  # The last request has ended.
        self.errands: list[threading.Thread] = []  # What faults began, and the run's end waits for.
        self._holders: dict[str, str] = {}

    @property
    def needs_services(self) -> bool:
        """Whether what a fault has stopped is to be started again."""
        return not self.is_over or any(load.verify for load in self.condition.loads)

    def services_named(self, name: str) -> list[Supervisor]:
        return [self.services[key] for key in self.condition.services_named(name)]

    def close(self) -> None:
        self.control.stop(Interrupted())
        super().close()

    def build(self) -> None:
        control, job = self.control, self.job
        self.callback(lambda: remove_leftovers(self.api, lambda tag: tag == self.tag))
        self.workers = self.enter_context(closing(Workers()))
        self.scratch.mkdir(mode=0o711)
        as_slices = False
        if job.images:
            self.api = connect()
            engine = self.api.info()
            as_slices = engine["CgroupDriver"] == "systemd"
            ensure_holder_image(self.api, arch_name(engine["Architecture"]))
        with suppress(RigError, OSError, *ENGINE_ERRORS):  # What a crashed run left would disturb this one.
            remove_leftovers(self.api, is_dead)
        self.fabric = self.enter_context(Fabric(self.condition))
        self.links = self.enter_context(
            Links(control, self.fabric, self.condition.links, job.traces, job.seed)
        )
        self.links.start()
        self._add_hosts()
        self.resolver = self.enter_context(
            Resolver(control, self.condition, self.service_hosts, self.fabric.hosts)
        )
        self.fronts = self.enter_context(Fronts(control, job, self.tag, self.scratch))
        self.fronts.start(self.fabric, self.service_hosts)
        if len(self.service_hosts) > 1:
            self.enter_context(CallWatch(control, self.service_hosts))
        self.devices = self.enter_context(Devices(control, job, self.tag, as_slices=as_slices))
        self.devices.start(self.scratch, self.api)
        self.storage = self.enter_context(Storage(control, job, self.tag, self.api))
        self.storage.start(self.devices.by_site)
        with ThreadPoolExecutor(4) as pool:
            names = list(self.condition.services)
            self.services = dict(zip(names, pool.map(self._supervisor, names), strict=True))
        for supervisor in self.services.values():
            self.callback(supervisor.join)
        self.callback(control.spawn(self._keep_sampling).join, 5)

    def _add_hosts(self) -> None:
        def hold(name: str) -> Any:
            self.control.sleep(0)
            return (
                start_holder(self.api, self.tag, name, self.condition.services[name])
                if name in self.job.images
                else (None, None)
            )

        services = self.condition.services
        with ThreadPoolExecutor(4) as pool:
            for name, (holder, namespace) in zip(services, pool.map(hold, services), strict=True):
                if holder is not None:
                    self._holders[name] = holder
                    self.callback(namespace.close)
                self.service_hosts[name] = self.fabric.add_host(services[name].site, namespace)
        for site in dict.fromkeys(workload.site for workload in self.job.workloads):
            self.load_hosts[site] = self.fabric.add_host(site)
            self.load_hosts[site].namespace.configure(GENERATOR_SETTINGS)

    def _supervisor(self, name: str) -> Supervisor:
        self.control.sleep(0)
        service = self.condition.services[name]
        device = self.devices.by_site[service.site]
        environment = device.environment(name) | service.environment
        views = device.views(name, self.scratch)
        placement = Placement(
            name, service, self.service_hosts[name], device.services[name], views, environment
        )
        instance: Instance
        if name in self._holders:
            instance = Container(self.api, self.tag, self.job, placement, self._holders[name], self.storage)
        elif service.external:
            instance = ExternalRelay(placement, self.condition, self.job.folder, self.scratch)
        else:
            instance = LocalProcess(placement, self.job.folder, self.scratch)
        return Supervisor(self.control, placement, instance, device.oom, emulated=name in device.emulated)

    def start_services(self) -> None:
        """Starts each service once those that it depends on are ready, and waits for them all."""
        control = self.control
        ready: set[str] = set()
        for name, service in self.condition.services.items():
            if service.external:
                note = external_note(name, service.external, is_behind_a_link=service.site != DEVICE)
                control.note("external", note)

        def bring_up(name: str) -> None:
            while not ready.issuperset(self.condition.services[name].depends_on):
                control.sleep(0.01)
            self.services[name].start()
            await_ready(control, self.services[name], self.condition)
            ready.add(name)
            note_restarts(control, self.services[name], self.condition)

        for name in self.services:
            control.spawn(partial(bring_up, name))
        while len(ready) < len(self.services):  # Each has a deadline, and missing it stops the rig.
            control.sleep(0.01)
        self.storage.settle()

    def run_setup(self) -> Saved:
        def origin_for(name: str, site: str) -> Origin:
            service = self.resolver.find(name, site)
            assert service is not None
            return Origin(
                self.load_hosts.get(site, service).namespace.descriptor, {name: service.address}, None
            )

        condition, emulated = self.condition, any(image.emulated for image in self.job.images.values())
        self.links.shape(shaped=False)
        steps = (condition.setup, condition.sites, condition.sites_named)
        saved = run_setup(self.workers, self.control, *steps, origin_for, emulated=emulated)
        self.links.shape(shaped=True)
        return saved

    def sample(self) -> None:
        self.devices.sample_all()
        self.links.sample_all()

    def _keep_sampling(self) -> None:
        while True:
            self.sample()
            self.control.sleep(_SAMPLING)
