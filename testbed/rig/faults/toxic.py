"""`toxic`: one of Toxiproxy's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.occurrence import Fault
from testbed.faults.toxic import Toxic
from testbed.rig.proxies.toxiproxy_client import set_toxic
from testbed.rig.stage import Stage


@contextmanager
def add_toxic(stage: Stage, fault: Fault, spec: Toxic, touched: Counter[str]) -> Iterator[None]:
    fronts, name = stage.fronts.of(spec), f"fault{fault.id}"
    servers = [front.toxiproxy for front in fronts]
    before = sum(front.packets() for front in fronts)
    set_toxic(servers, name, spec)
    yield
    touched["packets"] = sum(front.packets() for front in fronts) - before
    set_toxic(servers, name, None)
