"""`data_cap`: a change to a link like any other, with counts of its own."""

from functools import partial

from testbed.rig.faults import link

apply = partial(link.apply, counts=("metered_bytes", "packets_over_cap"))
