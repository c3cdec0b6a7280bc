"""The faults that nobody wrote: the outages of an `intermittent` link."""

from random import Random

from testbed.faults.occurrence import Fault
from testbed.faults.outage import Outage
from testbed.spec.intermittency import generate_outages
from testbed.spec.links import Link

GENERATED = "intermittent"  # The name that they share.


def generated_faults(
    links: dict[str, Link], declared: list[Fault], duration: float, seed: int
) -> tuple[list[Fault], list[str]]:
    """With notes for the reader of the results."""
    faults, notes = [], []
    taken = [(fault.start, duration if fault.end is None else fault.end) for fault in declared]
    for name, link in links.items():
        if not link.intermittent:
            continue
        spans, clear = generate_outages(Random(f"{seed}/outages/{name}"), duration, taken)
        for start, end in spans:
            spec = Outage.model_validate({"fault": "outage", "link": name, "at": start, "for": end - start})
            faults.append(Fault(id=0, name=GENERATED, start=start, end=end, generated=True, spec=spec))
        if not clear:
            notes.append(
                f"The declared faults leave no room, so generated outages of {link.group} may overlap them."
            )
    return faults, list(dict.fromkeys(notes))
