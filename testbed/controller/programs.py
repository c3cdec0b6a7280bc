"""Programs of others that a scenario needs."""

import shutil
from contextlib import suppress

from testbed.errors import RigError
from testbed.plan import Plan
from testbed.rig.engine import NoEngine, connect
from testbed.rig.proxies.toxiproxy_program import MISSING, PROGRAM, official_image


def has_toxiproxy(elsewhere: bool) -> bool:
    if shutil.which(PROGRAM) and not elsewhere:  # A program here is no use to an engine elsewhere.
        return True
    with suppress(NoEngine):
        return official_image(connect()) is not None
    return False


def require_toxiproxy(plan: Plan, elsewhere: bool = False) -> None:
    faults = [fault for condition in plan.conditions.values() for fault in condition.faults]
    if any(fault.spec.needs().toxiproxies for fault in faults) and not has_toxiproxy(elsewhere):
        raise RigError(MISSING)
