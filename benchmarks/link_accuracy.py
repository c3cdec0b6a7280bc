"""TCP over the packet engine, beside the same over netem. Needs root.

Where the kernel has netem, both engines are measured on three links, and each one's loss is counted.
Elsewhere the packet engine is held to netem's recorded times on one link.
"""

import math
import sys
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.flows import Datagrams, Downloads
from tests.support.wires import Wire, has_netem

MEASURES = (
    ("connect", "ms", 0.03),
    ("500 B", "ms", 0.03),
    ("100 kB", "ms", 0.03),
    ("8 flows", "kbit/s", 0.05),
)
# Measured once, with one netem queue each way, on Debian 12.
RECORDED_LINK = {"down": "1600kbit", "up": "1600kbit", "rtt": "300ms", "queue": "40 packets"}
RECORDED, EIGHT_FLOWS_BETWEEN = (303, 614, 1525, 1373), (1300, 1600)
# The bytes of each of the eight flows: about ten seconds of the link for all, or twenty for 2G.
FLOW_SIZES = {"2G": 80_000, "3G": 250_000, "satellite": 1_500_000}
ROUNDS = 3
LOSS, LOSS_TRIALS = 0.02, 20_000


def measure(link, flow_size):
    with Wire(link) as wire:
        downloads = Downloads(wire)
        small = [downloads.get(500) for _ in range(5)]
        large = [downloads.get(100_000)[1] for _ in range(ROUNDS)]
        together = [downloads.together(8, flow_size) for _ in range(ROUNDS)]
    times = [*zip(*small, strict=True), large]
    return [*(median(each) * 1000 for each in times), median(together) / 1000]


def compare(title, packet, netem):
    """Prints the rows, and says which were within their tolerance."""
    held = []
    for (name, unit, tolerance), ours, theirs in zip(MEASURES, packet, netem, strict=True):
        difference = ours / theirs - 1
        print(
            f"{title:11}{name:9}{unit:7}{ours:9.0f}{theirs:9.0f}{difference:+9.1%}{tolerance:9.0%}",
            flush=True,
        )
        held.append(abs(difference) <= tolerance)
    return held


def loss_holds(engine):
    with Wire({"loss": f"{LOSS:%}", "engine": engine}) as wire:
        flow = Datagrams(wire)
        arrived = sum(len(flow.cross(2000)) for _ in range(LOSS_TRIALS // 2000))
    lost, margin = 1 - arrived / LOSS_TRIALS, 3.29 * math.sqrt(LOSS * (1 - LOSS) / LOSS_TRIALS)
    print(f"{engine} lost {lost:.2%} of {LOSS_TRIALS}; the 99.9% interval is {LOSS:.0%} ± {margin:.2%}")
    return abs(lost - LOSS) <= margin


def main():
    print(f"{'':27}{'packet':>9}{'netem':>9}{'differs':>9}{'target':>9}")
    if not has_netem():
        packet = measure(RECORDED_LINK, 250_000)
        held = compare("recorded", packet, RECORDED)[:3]
        print("with no netem here, eight flows need only get {} to {} kbit/s".format(*EIGHT_FLOWS_BETWEEN))
        held += [EIGHT_FLOWS_BETWEEN[0] <= packet[3] <= EIGHT_FLOWS_BETWEEN[1], loss_holds("packet")]
        return not all(held)
    held = []
    for profile, size in FLOW_SIZES.items():
        held += compare(
            profile, *(measure({"profile": profile, "engine": e}, size) for e in ("packet", "tc"))
        )
    return not all([*held, loss_holds("packet"), loss_holds("tc")])


if __name__ == "__main__":
    sys.exit(main())
