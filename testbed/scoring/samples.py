"""The columns that are kept of sites' and links' samples."""

from array import array

import numpy as np

from testbed.history.devices import UsageEvent
from testbed.history.traffic import TrafficEvent

USAGE = np.dtype([(name, "f8") for name in ("t", "memory", "peak", "starved")])
TRAFFIC = np.dtype(
    [(name, "f8") for name in ("t", "bytes", "offered", "delivered", "late_max", "late_total", "overrun")]
)


def usage_sample(event: UsageEvent) -> "array[float]":
    return array("d", [event["t"], event["memory"], event["memory_peak"], event["starved"]])


def traffic_sample(event: TrafficEvent) -> "array[float]":
    up, down = event["up"], event["down"]
    sample = [
        event["t"],
        up["offered_bytes"] + down["offered_bytes"],
        up["offered_packets"] + down["offered_packets"],
        up["delivered_packets"] + down["delivered_packets"],
        event["late_max"],
        event["late_total"],
        event["overrun"],
    ]
    return array("d", sample)
