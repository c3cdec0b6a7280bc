"""The rig's half of each kind of fault, in a file of the kind's name.

Its `apply` is a context manager: it applies on entry, undoes on exit, and counts what it touched.
It may also have a `rehearse`, which learns before the services start whether the fault can be applied.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module

from pyroute2 import NetlinkError

from testbed.errors import RigError
from testbed.faults.kinds import KINDS
from testbed.faults.occurrence import Fault
from testbed.rig.faults.injection import Injection
from testbed.rig.stage import Stage

_HALVES = {kind: import_module(f"{__name__}.{kind}") for kind in KINDS}


class FaultFailed(RigError):
    def __init__(self, detail: str) -> None:
        super().__init__(f"the fault failed: {detail}")


def rehearse(stage: Stage, faults: Iterable[Fault]) -> None:
    for spec in {fault.name: fault.spec for fault in faults}.values():
        if hasattr(half := _HALVES[spec.fault], "rehearse"):
            half.rehearse(stage, spec)


@contextmanager
def applied(injection: Injection) -> Iterator[None]:
    """Applies a fault for the length of a block, and records its start and its end, or its failure."""
    spec = injection.fault.spec
    try:
        with _HALVES[spec.fault].apply(injection, spec):
            injection.record_start()
            yield
    except (RigError, OSError, NetlinkError) as error:
        injection.stage.control.sleep(0)
        injection.record_failure(str(error))
        raise FaultFailed(str(error)) from error
    injection.record_end()
