"""`power_cut`: a site goes silent, its services die, and what they had not synced is lost."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.faults.occurrence import Fault
from testbed.faults.power_cut import PowerCut
from testbed.rig.stage import Stage


@contextmanager
def cut_power(stage: Stage, fault: Fault, spec: PowerCut, touched: Counter[str]) -> Iterator[None]:
    sites = stage.condition.sites_named(spec.site)
    services = [service for service in stage.services.values() if service.placement.host.site in sites]
    with ExitStack() as outage:
        for site in sites:  # First, or peers would hear the dying services' sockets close.
            outage.enter_context(stage.fabric.silenced(site))
        touched["processes"] = sum(service.kill(hold=True) for service in services)
        for site in sites:
            outage.enter_context(stage.storage.unpowered(site, lambda: not any(s.running for s in services)))
        yield
    if stage.needs_services:
        for service in services:
            service.release()
