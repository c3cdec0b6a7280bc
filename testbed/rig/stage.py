"""The parts that each trial gets anew, and the order in which they are built."""

from contextlib import ExitStack
from dataclasses import dataclass

from testbed.rig.clocks.site_clock import SiteClock
from testbed.rig.control import Control
from testbed.rig.files.isolation import Files
from testbed.rig.foundation import Foundation
from testbed.rig.hardware.devices import Devices
from testbed.rig.language.timing import ModelTiming
from testbed.rig.leftovers import scratch_root
from testbed.rig.network.network import Network, build_network
from testbed.rig.proxies.front import Fronts
from testbed.rig.runtime.instance import Provisions
from testbed.rig.runtime.services import Services
from testbed.rig.storage.sites import Storage
from testbed.wire.trials import System, Trial

_SAMPLING = 0.5


@dataclass(frozen=True)
class Stage:
    control: Control
    system: System
    seed: int
    network: Network
    fronts: Fronts
    devices: Devices
    storage: Storage
    services: Services
    models: ModelTiming
    authority: str | None  # The run's certificate, in PEM, if a service is given HTTPS.
    clocks: dict[str, SiteClock]  # Of the sites where a fault may set it back.

    def sample(self) -> None:
        self.devices.sample_all()
        self.network.links.sample_all()


def build_stage(
    made: ExitStack, control: Control, foundation: Foundation, trial: Trial, tag: str, files: Files
) -> Stage:
    """No service is started yet. `made` takes each part down, once the control has stopped."""
    system, api, needs, scratch = foundation.system, foundation.api, trial.needs, scratch_root() / tag
    network = build_network(made, control, system, trial, foundation.holders.new_namespaces(made, control))
    fronts = made.enter_context(Fronts(control, foundation, network, tag, scratch))
    fronts.start(needs)
    devices = made.enter_context(Devices(control, system, needs, tag, as_slices=foundation.uses_slices))
    devices.start(foundation.layers_of)
    storage = made.enter_context(Storage(control, system, foundation.prepared, tag, api))
    storage.start(devices.by_site, needs)
    authority = foundation.authority.certificate if system.given_https else None
    clock_sites = {site for name in needs.clocks for site in system.sites_named(name)}
    clocks = {site: SiteClock(scratch / f"clock-{site}") for site in clock_sites}
    services = made.enter_context(Services(control, system))
    services.create(
        Provisions(api, tag, scratch, files, storage, authority, clocks), network, devices, foundation.holders
    )
    models = made.enter_context(ModelTiming(control, devices, services))
    stage = Stage(
        control, system, trial.seed, network, fronts, devices, storage, services, models, authority, clocks
    )

    def keep_sampling() -> None:
        while True:
            stage.sample()
            control.sleep(_SAMPLING)

    made.callback(control.spawn(keep_sampling).join, 5)
    return stage
