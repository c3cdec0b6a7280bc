"""The seeded outages that `intermittent` adds to a link."""

import math
from random import Random

SOURCE = (
    "86 Norwegian 3G logs (Riiser et al., MMSys 2013, in UMass-LIDS/sabre, 09b03bb): 14.9 outages an hour, "
    "with a median of 10.5 s and a 90th percentile of 41 s"
)
JUDGEMENT = (
    "Those logs are journeys, not a fixed rural site. The log-normal lengths and exponential gaps are our "
    "fit. The first outage is moved into the run's first half, and none lasts over a quarter of the "
    "run, so a short run spends more of its time in outage than the logs do."
)
MEDIAN_LENGTH = 10.5
_LENGTH_SIGMA = math.log(41 / 10.5) / 1.2816  # 1.2816 is the normal distribution's 90th percentile.
_SHORTEST = 2.0
_LONGEST_SETTLING = 15.0
# What is left of the time from one outage to the next, after the mean length and the settling.
_MEAN_GAP = 3600 / 14.9 - MEDIAN_LENGTH * math.exp(_LENGTH_SIGMA**2 / 2) - _LONGEST_SETTLING

Span = tuple[float, float]


def generate_outages(random: Random, duration: float, declared: list[Span]) -> tuple[list[Span], bool]:
    """The outages, and whether they could keep clear of the declared faults."""
    shortest = min(_SHORTEST, duration / 10)
    settling = min(_LONGEST_SETTLING, duration / 6)
    for margin, avoided in ((settling, declared), (settling / 2, declared), (settling, [])):
        free = _free_spans(duration, avoided, margin)
        early = [(a, b) for a, b in free if a < duration / 2 and b - a >= shortest]
        if early:
            break
    # No outage comes before the first, so in a long run it must not wait longer than any other would.
    low, high = max(early, key=lambda span: min(span[1], duration / 2, span[0] + _MEAN_GAP) - span[0])

    def length() -> float:
        drawn = random.lognormvariate(math.log(MEDIAN_LENGTH), _LENGTH_SIGMA)
        return min(max(drawn, shortest), duration / 4)

    first = min(length(), high - low)
    start = random.uniform(low, max(low, min(high - first, duration * 0.45, low + _MEAN_GAP)))
    outages = [(start, start + first)]
    while (start := max(start, outages[-1][1]) + settling + random.expovariate(1 / _MEAN_GAP)) < duration:
        room = next((b - start for a, b in free if a <= start < b), 0)
        if room >= shortest:
            outages.append((start, start + min(length(), room)))
    return [(round(a, 3), round(b, 3)) for a, b in outages], avoided == declared


def _free_spans(duration: float, declared: list[Span], margin: float) -> list[Span]:
    """Where an outage may lie, leaving time to see a recovery before the next fault and the end."""
    spans, start = [], min(duration / 20, _LONGEST_SETTLING)
    for begins, ends in [*sorted(declared), (duration, duration)]:
        if begins - margin > start:
            spans.append((start, begins - margin))
        start = max(start, ends + margin)
    return spans
