"""How often `compare` calls a regression where there is none, and how often it finds one that is there.

Simulated runs go through the product's own metrics, pairing and tests, with no gates. Beside it stands the
usual test, which takes requests to be independent, with the same margins and the same adjustment.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from testbed.experiments.comparing.changes import Change, Reading, settle
from testbed.experiments.comparing.noise import paired_requests
from testbed.experiments.comparing.pairs import PAIRED_METRICS, Pairs
from testbed.faults.occurrence import Fault
from testbed.faults.outage import Outage
from testbed.plan import Condition
from testbed.scoring.metrics import formula
from testbed.scoring.outcomes import Outcome
from testbed.scoring.result import Scores
from testbed.spec.load import Load

TRIALS = 400
DEADLINE = 5.0
MOST_FALSE_ALARMS = 0.05
LAYOUT = [("at", "f8"), ("latency", "f8"), ("outcome", "u1"), ("score", "f8"), ("marked", "?")]
LAYOUT += [("site", "u2")]
COMPARED = [name for name in PAIRED_METRICS if not name.startswith("ttft")]
LOAD = Load.model_construct(deadline=DEADLINE)


@dataclass(frozen=True)
class System:
    duration: float = 60  # A 15 s outage comes 25 s into each minute.
    rate: float = 2
    errors: float = 0.02  # The share of requests that fail, each by its own chance.
    stalls: float = 0  # Bursts of timeouts a minute, 4 s long on average.
    recovery: tuple[float, float] = (0, 0)  # Timeouts go on for a time in this range after an outage.
    copes: float = 1  # The chance that a run falls back in its outages.
    slowness: float = 1
    drift: float = 0  # The spread of the logarithm of the host's speed, from run to run.


STEADY = System()
NOISY = System(errors=0.05, stalls=1, recovery=(0, 8), drift=0.05)
# What is simulated, the baseline, the candidate (None: the same), and for 1, 3 and 5 runs a side, the most
# false alarms or the least power that passes. None marks a limit of the method, which is shown and not held.
HELD = (MOST_FALSE_ALARMS,) * 3
CASES = [
    ("same: 10% fail at random", System(errors=0.1), None, HELD),
    ("same: recovery takes 0 to 8 s", System(recovery=(0, 8)), None, HELD),
    ("same: 2 stalls a minute", System(stalls=2), None, HELD),
    ("same: stalls, recovery and drift", NOISY, None, HELD),
    ("same: those at 20 requests/s", replace(NOISY, rate=20), None, HELD),
    ("same: those for 10 minutes", replace(NOISY, duration=600), None, HELD),
    ("same: 3 runs in 10 fail the outage", System(copes=0.7), None, (None, *HELD[1:])),
    ("same: host speed varies by 20%", System(drift=0.2), None, (None, None, MOST_FALSE_ALARMS)),
    ("worse: no fallback", STEADY, System(copes=0), (0.9, 0.95, 0.9)),
    ("worse: no fallback, amid noise", NOISY, replace(NOISY, copes=0), (None,) * 3),
    ("worse: failures 2% to 20%", STEADY, System(errors=0.2), (0.7, 0.95, 0.9)),
    ("worse: failures 2% to 7%", STEADY, System(errors=0.07), (None,) * 3),
    ("worse: 50% slower", STEADY, System(slowness=1.5), (0.9, 0.95, 0.9)),
    ("worse: recovery 0 to 8 s longer", STEADY, System(recovery=(0, 8)), (None,) * 3),
]


def outages(system: System) -> list[Fault]:
    spec = Outage.model_validate({"fault": "outage", "at": 25, "for": 15})
    starts = np.arange(25, system.duration, 60)
    return [Fault(id=0, name="blackout", start=start, end=start + 15, spec=spec) for start in starts]


def play(system: System, at: np.ndarray, hard: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`hard` says how hard each question is, which is the same in both runs of a pair."""
    table = np.zeros(len(at), LAYOUT)
    table["at"] = at
    speed = system.slowness * random.lognormal(0, system.drift)
    table["latency"] = np.minimum(0.6 * speed * random.lognormal(0, 0.25, len(at)), DEADLINE)
    outcome = table["outcome"]
    outcome[hard > 0.95] = Outcome.WRONG
    copes = random.random() < system.copes
    lost = [
        (start, start + random.exponential(4))
        for start in random.uniform(0, system.duration, random.poisson(system.stalls * system.duration / 60))
    ]
    for fault in outages(system):
        inside = (fault.start <= at) & (at < fault.end)
        if copes:
            table["marked"] |= inside
            outcome[inside] = np.where(hard[inside] > 0.8, Outcome.WRONG, Outcome.FALLBACK)
        else:
            lost.append((fault.start, fault.end))
        lost.append((fault.end, fault.end + random.uniform(*system.recovery)))
    outcome[random.random(len(at)) < system.errors] = Outcome.ERROR
    for start, end in lost:
        outcome[(start <= at) & (at < end)] = Outcome.TIMEOUT
    table["latency"][outcome == Outcome.TIMEOUT] = DEADLINE
    table["score"] = outcome <= Outcome.FALLBACK
    return table


def scores(table: np.ndarray) -> Scores:
    found = {name: formula(name).over(table) for name in COMPARED}
    return Scores(
        requests=len(table),
        outcomes={},
        metrics={name: measure.value for name, measure in found.items()},
        at_least={name: m.at_least for name, m in found.items() if m.at_least is not None},
        unmeasured={},
    )


def trial(baseline: System, candidate: System, runs: int, random: np.random.Generator) -> list[bool]:
    """Whether the product calls a regression, and whether the usual test does."""
    pairs = []
    for _ in range(runs):
        at = np.sort(random.uniform(0, baseline.duration, random.poisson(baseline.rate * baseline.duration)))
        hard = random.random(len(at))
        tables = [play(system, at, hard, random) for system in (baseline, candidate)]
        condition = Condition.model_construct(
            sites={}, links={}, services={}, loads=[LOAD], faults=outages(baseline)
        )
        pairs.append(Pairs(*tables, condition))
    tested = []
    sides = [[pair.baseline for pair in pairs], [pair.candidate for pair in pairs]]
    for during, names in ((None, COMPARED), ("blackout", ["success_rate"])):
        scored = [
            [scores(t[abs(t["at"] % 60 - 32.5) < 7.5] if during else t) for t in side] for side in sides
        ]
        for metric in names:
            before, after = (Reading.of(metric, side) for side in scored)
            change = Change(
                condition="stressed", metric=metric, during=during, baseline=before, candidate=after
            )
            if change.sign is not None:
                tested.append((change, paired_requests([p.differences(metric, during) for p in pairs])))
    called = []
    for tests in (tested, [(change, replace(e, p=e.p_if_independent)) for change, e in tested]):
        settle(tests)
        called.append(any(change.finding == "worse" for change, _ in tests))
    return called


def main() -> int:
    print(f"Share of {TRIALS} trials called a regression (in brackets, with requests taken as independent)")
    print(f"{'runs a side':36}" + "".join(f"{runs:>18}" for runs in (1, 3, 5)))
    missed = False
    for number, (name, baseline, candidate, targets) in enumerate(CASES):
        cells = []
        for runs, target in zip((1, 3, 5), targets, strict=True):
            random = np.random.default_rng([number, runs])
            ours, usual = np.mean(
                [trial(baseline, candidate or baseline, runs, random) for _ in range(TRIALS)], 0
            )
            miss = target is not None and (ours < target if candidate else ours > target)
            missed |= miss
            cells.append(f"{'MISS ' * bool(miss)}{ours:.1%} ({usual:.1%})")
        print(f"{name:36}" + "".join(f"{cell:>18}" for cell in cells), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
