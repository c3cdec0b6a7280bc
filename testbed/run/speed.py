"""Chooses each site's slowdown, where the scenario leaves that to its preset."""

from collections.abc import Callable

from testbed.scenario.plan import Plan

# One core of a 2-core AMD EPYC virtual machine under p7zip 16.02. Other hosts differ, so it is uncalibrated.
_ASSUMED_HOST_MIPS = 3386


def with_slowdowns(plan: Plan, say: Callable[[str], None]) -> Plan:
    conditions = {}
    for name, condition in plan.conditions.items():
        sites = dict(condition.sites)
        for key, site in sites.items():
            hardware = site.hardware
            if hardware is not None and hardware.slowdown is None and hardware.speed is not None:
                slowdown = max(1.0, round(_ASSUMED_HOST_MIPS / hardware.speed.mips, 2))
                sites[key] = site.model_copy(
                    update={"hardware": hardware.model_copy(update={"slowdown": slowdown})}
                )
        conditions[name] = condition.model_copy(update={"sites": sites})
    return plan.model_copy(update={"conditions": conditions})
