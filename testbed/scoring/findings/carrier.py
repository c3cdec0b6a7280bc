"""What the network behind a link did, which its two ends were never told."""

from collections import defaultdict
from collections.abc import Iterator

from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.remark import Remark
from testbed.spec.quantities import format_duration


def carrier_findings(recording: Recording) -> Iterator[Remark]:
    copies: dict[str, list[Table]] = defaultdict(list)
    for name, link in recording.condition.links.items():
        if name in recording.traffic:
            copies[link.group].append(recording.traffic[name])
    for name, tables in copies.items():
        yield from _of_link(name, tables)


def _of_link(name: str, copies: list[Table]) -> Iterator[Remark]:
    def total(column: str) -> int:
        return int(sum(samples[column][-1] for samples in copies))

    if stranded := total("nat"):
        yield Remark(
            kind="forgotten_connections",
            text=f"the NAT on {name} forgot {total('forgotten_connections')} of the connections, and dropped "
            f"{stranded} of the packets that followed: only a timeout or a keepalive notices that",
        )
    if oversize := total("oversize_packets"):
        yield Remark(
            kind="oversize_packets",
            text=f"{oversize} of the packets on {name} were too large for its MTU black hole, and vanished: "
            "connections open, and then large messages hang",
        )
    if over := total("packets_over_cap"):
        first = min(t for samples in copies for t in samples["t"][samples["packets_over_cap"] > 0])
        when = "before time zero" if first <= 0 else f"by {format_duration(round(first, 1))}"
        yield Remark(
            kind="data_cap_spent",
            text=f"the data cap on {name} was spent {when}, and held back {over} of the packets",
        )
