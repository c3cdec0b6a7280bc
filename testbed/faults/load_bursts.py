"""The faults that a load's own `bursts` stand for."""

from itertools import count

from testbed.faults.burst import LoadBurst
from testbed.faults.occurrence import Fault
from testbed.spec.load import Load


def with_load_bursts(faults: list[Fault], loads: list[Load], duration: float) -> list[Fault]:
    """In order of their start. The others keep their ids, by which a saved history knows them."""
    if any(fault.generated and fault.spec.request_rate for fault in faults):
        return faults
    found, ids = list(faults), count(len(faults))
    for load in loads:
        word = "burst" if len(loads) == 1 else f"{load.name}-burst"
        taken = {fault.name for fault in found}
        name = next(name for n in count(1) if (name := word if n == 1 else f"{word}-{n}") not in taken)
        for burst in load.bursts:
            if burst.rate <= (load.rate or 0):  # A lull is no fault.
                continue
            spec = LoadBurst.model_validate({"fault": "burst", "load": load.name, **burst.model_dump()})
            found += [
                Fault(id=next(ids), name=name, start=start, end=end, generated=True, spec=spec)
                for start, end, _ in burst.spells(duration)
            ]
    return sorted(found, key=lambda fault: fault.start)
