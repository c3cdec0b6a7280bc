"""Sets each site's board against this host, where the scenario leaves that to its preset."""

from collections.abc import Callable
from functools import cache

from testbed.controller.calibration import host_speed
from testbed.plan import Plan
from testbed.spec.hardware import MOST_SLOWDOWN
from testbed.spec.sites import Site


def with_slowdowns(plan: Plan, say: Callable[[str], None], elsewhere: bool = False) -> Plan:
    host = cache(lambda: host_speed(say, elsewhere))

    def calibrated(site: Site) -> Site:
        hardware = site.hardware
        if hardware is None or hardware.slowdown is not None or hardware.speed is None:
            return site
        calibration = host().against(hardware.speed, plan.application)
        changes = {"slowdown": min(max(1.0, calibration.general), MOST_SLOWDOWN), "calibration": calibration}
        return site.model_copy(update={"hardware": hardware.model_copy(update=changes)})

    conditions = {
        name: condition.model_copy(update={"sites": {k: calibrated(s) for k, s in condition.sites.items()}})
        for name, condition in plan.conditions.items()
    }
    return plan.model_copy(update={"conditions": conditions})
