"""What the kernel has counted on a namespace's interfaces."""

from typing import NamedTuple

from testbed.rig.network.namespace import Namespace


class InterfaceCounters(NamedTuple):
    received_bytes: int
    received_packets: int
    sent_bytes: int
    sent_packets: int
    unsent_packets: int


def interface_counters(namespace: Namespace) -> dict[str, InterfaceCounters]:
    with namespace.entered(), open("/proc/thread-self/net/dev", "rb", buffering=0) as table:
        rows = [line.split() for line in table.read().decode().splitlines()[2:]]
    return {row[0].rstrip(":"): InterfaceCounters(*(int(row[i]) for i in (1, 2, 9, 10, 12))) for row in rows}
