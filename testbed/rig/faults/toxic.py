"""`toxic`: one of Toxiproxy's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.occurrence import Fault
from testbed.faults.toxic import Toxic
from testbed.rig.stage import Stage


@contextmanager
def add_toxic(stage: Stage, fault: Fault, spec: Toxic, touched: Counter[str]) -> Iterator[None]:
    fronts, name = stage.fronts.of(spec), f"fault{fault.id}"
    for front in fronts:
        touched["packets"] -= front.packets()
        front.toxiproxy.add(name, spec)
    yield
    for front in fronts:
        touched["packets"] += front.packets()
        front.toxiproxy.remove(name)
