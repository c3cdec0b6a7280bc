"""`power_cut`: a site goes silent, its services die, and what they had not synced is lost."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.faults.power_cut import PowerCut
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: PowerCut) -> Iterator[None]:
    stage = injection.stage
    sites = stage.system.sites_named(spec.site)
    services = stage.services.on_sites(sites)
    with ExitStack() as outage:
        # First, or peers would hear the dying services' sockets close.
        outage.enter_context(stage.network.fabric.silenced(sites))
        injection.touched["processes"] = sum(service.kill(hold=True) for service in services)
        for site in sites:
            outage.enter_context(stage.storage.unpowered(site, lambda: not any(s.running for s in services)))
        yield
        stage.network.resolver.empty_caches(sites)
    if injection.needs_services():
        for service in services:
            service.release()
