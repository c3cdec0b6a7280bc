"""Gives each site the storage that its hardware and its faults call for, and says what that leaves out."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from testbed.errors import RigError
from testbed.faults.needs import Needs
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.device import Device
from testbed.rig.leftovers import scratch_root
from testbed.rig.owner import LABEL
from testbed.rig.storage.disk import SiteDisk
from testbed.rig.storage.loop import LoopDevice
from testbed.rig.storage.prepared import copy_volume
from testbed.rig.storage.rates import Rates
from testbed.rig.storage.volumes import volumes_of
from testbed.spec.disk import Disk
from testbed.spec.services import Volume
from testbed.wire.trials import System

_UNSTATED_SIZE = 64 * 2**30  # Sparse, so it takes only what is written.
_UNMOUNTING_DEADLINE = 30


class Storage(ExitStack):
    def __init__(
        self, control: Control, system: System, prepared: dict[str, str], tag: str, api: Any
    ) -> None:
        super().__init__()
        self._control, self._system, self._prepared = control, system, prepared
        self._tag, self._api = tag, api
        self._disks: dict[str, SiteDisk] = {}
        self._container_limits: dict[str, dict[str, Any]] = {}
        self._cuts: Counter[str] = Counter()
        self._volumes: set[str] = set()
        self._making = threading.Lock()
        self._switching = threading.Lock()

    def start(self, devices: dict[str, Device], needs: Needs) -> None:
        cut, filled = needs.volatile_disks, needs.bounded_disks
        for site, device in devices.items():
            names = {site, self._system.sites[site].group}
            disk = device.hardware.disk or Disk()
            if disk.size or not names.isdisjoint(cut | filled):
                lack = self._add_disk(site, disk)
                if lack and (disk.size or not names.isdisjoint(filled)):
                    self._control.doubt(
                        "limit_not_enforced", f"the disk of {site} could not be bounded: {lack}"
                    )
                if not names.isdisjoint(cut):
                    self._note_what_a_cut_spares(site, lack)
            if disk.size and site in self._disks:
                covered = "covers its volumes, but not bind mounts or what containers write elsewhere"
                self._control.note("disk", f"the disk size of {self._label(site)} {covered}")
            if disk.read or disk.write:
                self._slow_down(site, disk, device)

    def _label(self, site: str) -> str:
        return self._system.sites[site].group

    def _volumes_on(self, site: str) -> list[Volume]:
        names = [name for name, service in self._system.services.items() if service.site == site]
        return [volume for name in names for volume in volumes_of(self._api, self._system, name)]

    def _add_disk(self, site: str, disk: Disk) -> str | None:
        """Says why not, if it cannot."""
        if not any(volume.type == "volume" for volume in self._volumes_on(site)):
            return "its services have no named volume"
        try:
            device = LoopDevice(disk.size or _UNSTATED_SIZE)
        except (RigError, OSError) as error:
            return str(error)
        self.callback(device.close)
        self._disks[site] = SiteDisk(self._api, self._tag, site, device)
        return None

    def _note_what_a_cut_spares(self, site: str, lack: str | None) -> None:
        bound = [v.target for v in self._volumes_on(site) if v.type == "bind" and not v.read_only]
        if lack or bound:
            why = lack or f"{', '.join(dict.fromkeys(bound))} is bound to the host, and keeps them"
            detail = f"unsynced writes were not tested in the power cut of {self._label(site)}: {why}"
            self._control.note("unsynced_writes", detail)

    def _slow_down(self, site: str, disk: Disk, device: Device) -> None:
        own = self._disks.get(site)
        rates = Rates(disk)
        proof = (
            device.group.child("proof")
            if device.group.unified
            else Cgroup.top(f"{device.group.name.removesuffix('.slice')}_proof", as_slice=False)
        )
        proof.create()

        def apply_and_prove() -> list[str]:
            for group in [device.group] if device.group.unified else [proof, *device.services.values()]:
                rates.apply(group)
            return rates.unproved(proof, own.folder if own else scratch_root())

        unproved = apply_and_prove()
        # Newer kernels charge a loop device's file to whoever wrote, so a limit on both would count twice.
        if unproved and own:
            rates.include(own.device.path)
            unproved = apply_and_prove()
        if not device.group.unified:
            self._container_limits[site] = rates.for_container()
            self._control.note(
                "disk",
                f"on cgroup v1 each service of {self._label(site)} has the disk's rates to itself, "
                "and writes are slowed only when they are synced",
            )
        if self._api is not None and self._api.info()["Driver"].startswith(("fuse", "zfs")):
            self._control.note(
                "disk", "with this engine's storage driver, files of the image are read at full speed"
            )
        for direction in unproved:
            self._control.doubt(
                "limit_not_enforced", f"{site}: a timed {direction} was not slowed to the disk's rate"
            )

    def container_limits(self, site: str) -> dict[str, Any]:
        return self._container_limits.get(site, {})

    def volume(self, site: str, name: str) -> str:
        """The engine's name for a new volume. Sites are separate machines, so they never share one."""
        full_name = f"{self._tag}_volume_{list(self._system.sites).index(site)}_{name}"
        with self._making:
            if full_name not in self._volumes:
                self._volumes.add(full_name)
                options = self._disks[site].volume_options(name) if site in self._disks else None
                self._api.create_volume(full_name, driver_opts=options, labels={LABEL: self._tag})
                if name in self._prepared:
                    copy_volume(self._api, self._tag, self._prepared[name], full_name)
        return full_name

    def settle(self) -> None:
        """Makes sure of what was on the disks before the run, as a device in service would have."""
        for disk in self._disks.values():
            disk.sync()

    @contextmanager
    def unpowered(self, site: str, services_ended: Callable[[], bool]) -> Iterator[None]:
        disk = self._disks.get(site)
        with self._switching:
            self._cuts[site] += 1
            remounting = None
            if disk is not None and self._cuts[site] == 1:
                disk.lose_unsynced_writes()
                remounting = self._control.spawn(lambda: self._remount(disk, services_ended))
        yield
        if remounting is not None:
            remounting.join(3 * _UNMOUNTING_DEADLINE)
        with self._switching:
            self._cuts[site] -= 1

    def _remount(self, disk: SiteDisk, services_ended: Callable[[], bool]) -> None:
        self._control.wait_for(services_ended, _UNMOUNTING_DEADLINE)
        disk.unmount()
        if not self._control.wait_for(lambda: not disk.device.is_mounted(), _UNMOUNTING_DEADLINE):
            raise RigError(f"something on this host still holds {disk.device.path} after the power cut")
        disk.mount()

    @contextmanager
    def filled(self, site: str, share: float) -> Iterator[int]:
        if site not in self._disks:
            raise RigError(f"{site} has no disk to fill: give its services a named volume")
        name, size = self._disks[site].fill(share)
        yield size
        with suppress(FileNotFoundError):  # A power cut took it.
            (self._disks[site].folder / name).unlink()
