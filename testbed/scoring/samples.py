"""The columns that are kept of sites' and links' samples."""

from array import array
from typing import cast

import numpy as np

from testbed.history.devices import UsageEvent
from testbed.history.traffic import TrafficEvent

RADIO_STATES = ("waking", "active", "low", "idle")
_OPTIONAL_USAGE = ("reread", "uncharged", "busy", "slowdown", "probe")
_USAGE = ("t", "memory", "peak", "anon", "major_faults", "cpu", "starved", *_OPTIONAL_USAGE)
_TRAFFIC = ("t", "bytes", "offered", "delivered", "late_max", "late_total", "overrun", "sent", "received")
USAGE = np.dtype([(name, "f8") for name in _USAGE])
TRAFFIC = np.dtype([(name, "f8") for name in (*_TRAFFIC, *RADIO_STATES)])


def usage_sample(event: UsageEvent) -> "array[float]":
    sample = [event["t"], event["memory"], event["memory_peak"], event["memory_anon"]]
    sample += [event["major_faults"], event["cpu"], event["starved"]]
    return array("d", [*sample, *(cast(float, event.get(name, 0)) for name in _OPTIONAL_USAGE)])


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
        up["delivered_bytes"],
        down["delivered_bytes"],
        *(event.get("radio", {}).get(state, 0) for state in RADIO_STATES),
    ]
    return array("d", sample)
