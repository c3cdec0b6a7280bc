"""`clock`: a site's wall clock steps back, and forward again at the end, as a time server would set it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.errors import RigError
from testbed.faults.clock import Clock
from testbed.rig.clocks.reach import Reach
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: Clock) -> Iterator[None]:
    stage, reach = injection.stage, Reach()
    sites = stage.system.sites_named(spec.site)

    def look() -> None:
        for placement in (service.placement for service in stage.services.on_sites(sites)):
            if not (placement.service.builtin or placement.service.external):
                name = stage.system.copies.get(placement.name, placement.name)
                reach.look_at(name, placement.group.processes())

    with ExitStack() as behind:
        for site in sites:
            behind.enter_context(stage.clocks[site].set_back(spec.behind))
        look()  # At both ends, since a service may be down at either.
        yield
    look()
    injection.touched.update(processes=len(reach.reached), unreached_processes=len(reach.missed))
    if missed := ", ".join(sorted(set(reach.missed.values()))):
        if not reach.reached:
            raise RigError(f"no process read the clock that was set back: {missed}")
        stage.control.note(
            "clock_unreached", f"These kept the true time in {injection.fault.name}: {missed}."
        )
