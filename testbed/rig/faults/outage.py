"""`outage`: a change to a link like any other. What it does to packets is in its declaration."""

from contextlib import AbstractContextManager

from testbed.faults.outage import Outage
from testbed.rig.faults import link
from testbed.rig.faults.injection import Injection


def apply(injection: Injection, spec: Outage) -> AbstractContextManager[None]:
    return link.apply(injection, spec, counts=("forgotten_connections",) if spec.new_address else ())
