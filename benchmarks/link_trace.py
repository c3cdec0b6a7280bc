"""Replays 60 s of a Mahimahi trace under a saturating UDP flow. Needs root.

Usage: link_trace.py [FILE [FIRST_SECOND]]. With no file, it makes a trace with three gaps.
"""

import sys
import tempfile
import time
from bisect import bisect_left
from itertools import pairwise
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.flows import Datagrams
from tests.support.wires import Wire

SECONDS, TOLERANCE = 60, 0.02
SHORTEST_GAP, GAP_TOLERANCE = 1.0, 0.02
_FILLING = 1.0  # For the queue to be full when the minute starts.


def made_up_trace(path):
    random, lines = Random(0), []
    for second in range(SECONDS + 5):
        if second not in (9, 10, 25, 26, 27, 28, 29, 47):
            lines += sorted(second * 1000 + random.randrange(1000) for _ in range(random.randint(10, 150)))
    path.write_text("\n".join(map(str, lines)))
    return path


def replay(path, first):
    """The trace's chances and the arrivals, as seconds into the minute."""
    # Read here and not by the product, whose reader is under test too.
    chances = [t for line in path.read_text().split() if 0 < (t := int(line) / 1000 - first) <= SECONDS]
    busiest = max(bisect_left(chances, t + 1) - index for index, t in enumerate(chances))
    with Wire({"trace": {"down": str(path.resolve())}, "queue": "500 packets"}) as wire:
        flow = Datagrams(wire, "down")
        zero = time.time() + _FILLING
        wire.links.restart_traces(wire.control.now() + _FILLING - first)
        flow.send(round(2 * busiest * (SECONDS + _FILLING + 0.5)), size=1500, spacing=0.5 / busiest)
        return chances, [t for arrival in flow.arrived() if 0 < (t := arrival.arrived - zero) <= SECONDS]


def gaps(times):
    return [(a, b) for a, b in pairwise([0, *times, SECONDS]) if b - a >= SHORTEST_GAP]


def main(file=None, first=0):
    with tempfile.TemporaryDirectory() as folder:
        chances, arrivals = replay(Path(file) if file else made_up_trace(Path(folder, "trace")), float(first))
    difference = len(arrivals) / len(chances) - 1
    print(f"delivered {len(arrivals)} of {len(chances)} packets: {difference:+.2%} (target {TOLERANCE:.0%})")
    held = [abs(difference) <= TOLERANCE]
    for start, end in gaps(chances):
        after = bisect_left(arrivals, (start + end) / 2)
        seen = [0, *arrivals, SECONDS][after : after + 2]
        print(f"gap {start:6.3f} to {end:6.3f} s, seen {seen[0]:6.3f} to {seen[1]:6.3f} s")
        held.append(max(abs(seen[0] - start), abs(seen[1] - end)) <= GAP_TOLERANCE)
    return not all(held)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
