"""Draws a system's gates around what a rehearsal on the fake clock showed, and gives their true verdicts."""

import math
from random import Random
from typing import NamedTuple

TOO_CLOSE = "too close"
_WATCHED_AFTER_RECOVERY = 3  # Seconds that a run must go on beyond a limit on recovery, to show it lasting.


class Gate(NamedTuple):
    name: str  # A key of `Truth.ranges`.
    op: str
    limit: float

    def __str__(self):
        metric, _, rest = self.name.partition(" ")
        limit = f"{self.limit * 100:.0f}%" if metric.endswith("_rate") else f"{self.limit:g}"
        return f"{metric} {self.op} {limit}{'s' * ('time' in metric)} {rest}".strip()

    def true_verdict(self, ranges):
        """Too close, if the limit lies inside the truth's range or the log cannot tell."""
        if self.name not in ranges:
            return TOO_CLOSE
        ends = (round(end, 9) for end in ranges[self.name])
        holds = {end >= self.limit if self.op == ">=" else end <= self.limit for end in ends}
        return TOO_CLOSE if len(holds) > 1 else "pass" if holds.pop() else "fail"


def _limits(name, truth, design, random):
    """A limit a little below the rehearsal's range and one a little above, where such a gate makes sense."""
    (low, high), spread = truth.ranges()[name], random.random()
    if name.endswith("_writes"):
        return [0] * (low > 0 or high == 0) + [high + 3 + high // 2] * (high > 0)
    if "_rate" in name:
        margin, least, most = max(0.04, 1.5 / truth.requests_behind(name)) + 0.1 * spread, 0.01, 0.99
    elif name == "retry_amplification":
        margin, least, most = 0.15 + 0.4 * spread, 1.1, 5
    else:
        margin, least = 0.4 + spread, 0.3
        most = design.after - _WATCHED_AFTER_RECOVERY if name == "recovery_time" else design.lasts - 0.5
    below = min(low - margin, least + (most - least) * (0.5 + spread / 2) if high == math.inf else most)
    return [round(limit, 2) for limit in (below, max(high + margin, least)) if least <= limit <= most]


def draw_gates(design, truth):
    """About half are meant to pass. The rest fail one gate, so that no other failure covers for it."""
    random, ranges = Random(f"{design.seed}/gates"), truth.ranges()
    passing, failing = {}, {}
    for name in sorted(ranges, key=lambda _: random.random()):
        metric = name.partition(" ")[0]
        wants_more = metric == "success_rate" or (metric == "fallback_rate" and random.random() < 0.5)
        for limit in _limits(name, truth, design, random):
            gate = Gate(name, ">=" if wants_more else "<=", limit)
            (passing if gate.true_verdict(ranges) == "pass" else failing).setdefault(metric, gate)
    if failing and (random.random() < 0.65 or not passing):
        # `success_rate` can nearly always be made to fail, and would crowd out the rest.
        metric = max(failing, key=lambda metric: random.random() * (1 if metric == "success_rate" else 2.5))
        passing[metric] = failing[metric]
    return [passing[metric] for metric in sorted(passing)]
