"""`outage`: a change to a link like any other. What it does to packets is in its declaration."""

from testbed.rig.faults.link import apply

__all__ = ["apply"]
