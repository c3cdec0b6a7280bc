"""`mtu_black_hole`: a change to a link like any other, with counts of its own."""

from functools import partial

from testbed.rig.faults import link

apply = partial(link.apply, counts=("oversize_packets",))
