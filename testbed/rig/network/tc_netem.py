"""One netem queue in the kernel: setting it, and reading it back.

The message is our own, since pyroute2's has no burst loss and leaves out a zero, which netem reads as
"keep what you have".
"""

from dataclasses import dataclass
from typing import Any

from pyroute2.netlink import NLM_F_ACK, NLM_F_CREATE, NLM_F_REPLACE, NLM_F_REQUEST, nla, nlmsg
from pyroute2.netlink.rtnl import RTM_NEWQDISC, TC_H_ROOT
from pyroute2.netlink.rtnl.tcmsg import tcmsg

from testbed.rig.network.shaper import MOST_IN_FLIGHT

ETHERNET_HEADER = 14
CERTAIN = 2**32 - 1
# netem keeps packets in order, through jitter and through a change, only while it has some rate.
FASTEST = 2**32 - 1
_HANDLE = 0x10000


@dataclass(frozen=True)
class Netem:
    """In the kernel's units: bytes a second, nanoseconds, and chances out of CERTAIN."""

    rate: int = FASTEST
    limit: int = MOST_IN_FLIGHT
    delay: int = 0
    jitter: int = 0
    loss: int = 0
    bursts: tuple[int, int] | None = None  # The chances of entering and leaving one.
    duplicate: int = 0
    corrupt: int = 0


class _Options(nla):  # type: ignore[misc]
    fields = tuple((name, "I") for name in ("ticks", "limit", "loss", "gap", "duplicate", "jitter_ticks"))
    nla_map = (
        (4, "CORRUPT", "corrupt"),
        (5, "LOSS", "loss_model"),
        (6, "RATE", "rate"),
        (10, "LATENCY64", "int64"),
        (11, "JITTER64", "int64"),
    )

    class corrupt(nla):  # type: ignore[misc]
        fields = (("chance", "I"), ("correlation", "I"))

    class rate(nla):  # type: ignore[misc]
        fields = (("rate", "I"), ("overhead", "i"), ("cell_size", "I"), ("cell_overhead", "i"))

    class loss_model(nla):  # type: ignore[misc]
        nla_map = ((2, "GILBERT_ELLIOTT", "two_states"),)

        class two_states(nla):  # type: ignore[misc]
            fields = (("enter", "I"), ("leave", "I"), ("kept_in_burst", "I"), ("lost_outside", "I"))


class _Message(nlmsg):  # type: ignore[misc]
    """No subclass of tcmsg, whose table of attributes it would inherit once that had been used."""

    fields = tcmsg.fields
    nla_map = ((1, "TCA_KIND", "asciiz"), (2, "TCA_OPTIONS", "options"))
    options = _Options


def set_netem(route: Any, index: int, netem: Netem) -> None:
    """Makes the interface's queue, or changes it in place with what it holds."""
    attributes: list[tuple[str, object]] = [
        ("CORRUPT", {"chance": netem.corrupt}),
        ("RATE", {"rate": netem.rate, "overhead": -ETHERNET_HEADER}),
        ("LATENCY64", netem.delay),
        ("JITTER64", netem.jitter),
    ]
    if netem.bursts:
        chain = {"enter": netem.bursts[0], "leave": netem.bursts[1]}
        attributes.append(("LOSS", {"attrs": [("GILBERT_ELLIOTT", chain)]}))
    options = {"limit": netem.limit, "loss": netem.loss, "duplicate": netem.duplicate, "attrs": attributes}
    message = _Message()
    message.update(index=index, handle=_HANDLE, parent=TC_H_ROOT)
    message["attrs"] = [("TCA_KIND", "netem"), ("TCA_OPTIONS", options)]
    message["header"].update(
        type=RTM_NEWQDISC, flags=NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE
    )
    route.nlm_request_batch([message])  # pyroute2 0.9's nlm_request raises a KeyError on an IPRoute.


def _queues(route: Any) -> dict[int, Any]:
    return {queue["index"]: queue for queue in route.get_qdiscs() if queue.get_attr("TCA_KIND") == "netem"}


def read_drops(route: Any) -> dict[int, int]:
    """What each netem queue has dropped, by its interface's index."""
    return {index: queue.get_attr("TCA_STATS")["drop"] for index, queue in _queues(route).items()}


def read_netem(route: Any, index: int) -> Netem | None:
    if (queue := _queues(route).get(index)) is None:
        return None
    message = _Message(queue.data, offset=queue.offset)
    message.decode()
    options = message.get_attr("TCA_OPTIONS")
    chain = options.get_nested("LOSS", "GILBERT_ELLIOTT")
    return Netem(
        rate=options.get_attr("RATE")["rate"],
        limit=options["limit"],
        delay=options.get_attr("LATENCY64"),
        jitter=options.get_attr("JITTER64"),
        loss=options["loss"],
        bursts=(chain["enter"], chain["leave"]) if chain else None,
        duplicate=options["duplicate"],
        corrupt=options.get_attr("CORRUPT")["chance"],
    )
