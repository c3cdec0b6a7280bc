"""Programs of others that a scenario needs."""

import shutil
from contextlib import suppress

from testbed.errors import RigError
from testbed.faults.toxic import Toxic
from testbed.plan import Plan
from testbed.rig.engine import connect
from testbed.rig.proxies.toxiproxy import MISSING, PROGRAM, official_image


def require_toxiproxy(plan: Plan, elsewhere: bool = False) -> None:
    faults = [fault for condition in plan.conditions.values() for fault in condition.faults]
    if not any(isinstance(fault.spec, Toxic) for fault in faults):
        return
    if shutil.which(PROGRAM) and not elsewhere:  # A program here is no use to an engine elsewhere.
        return
    with suppress(RigError):
        if official_image(connect()):
            return
    raise RigError(MISSING)
