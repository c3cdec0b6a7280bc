"""`burst`: its requests are in the load's schedule, so the rig only marks its start and its end."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.burst import LoadBurst
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: LoadBurst) -> Iterator[None]:
    yield
