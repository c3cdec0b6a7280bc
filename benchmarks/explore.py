"""How much `explore` plays in a given time, and how soon it meets a flaw, beside uniform random schedules.

`explore.py speed` or `explore.py finding [FLAW...]` runs one part. The flaws are those that the search was
developed on.
"""

import signal
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from testbed.experiments.explore.driver import explore
from testbed.experiments.explore.search import Search
from testbed.experiments.explore.subject import Subject
from testbed.experiments.explore.trials import Step, in_order
from tests.support.breakable import GATEWAY, OUTBOX, gateway, with_flaw

BUDGET = 120
LEAST_PACE, MOST_IN_DOUBT = 8, 0.05


class Uniform(Search):
    """One to three faults, each of any kind, target, way, strength, start and length, in the same rigs."""

    def propose(self):
        random, cells = self._random("uniform", len(self._taken)), {}
        for move in self._moves.by_name.values():
            cells.setdefault(move.cell, []).append(move.name)
        steps = (
            Step(
                move=random.choice(random.choice(list(cells.values()))),
                strength=round(random.random(), 2),
                at=round(random.uniform(0, 6 * self._tenth), 2),
                lasts=round(random.uniform(0.1, self._longest), 2),
            )
            for _ in range(random.randint(1, 3))
        )
        return "variation", in_order(steps)


def explored(scenario, seed=1, say=lambda line: None, **options):
    subject = Subject.of(scenario, None, seed, [], "docker")
    return explore(subject, BUDGET, scenario.parent / "out", say, **options)


def speed() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        found = explored(gateway(Path(folder)))
    pace, doubted = found.trial_seconds / found.seconds, found.trials_in_doubt / found.trials
    print(f"{found.trials} trials: {pace:.1f} s of trial a second, {doubted:.1%} in doubt")
    return pace >= LEAST_PACE and doubted < MOST_IN_DOUBT and found.verdict == "pass"


def first_failure(flaw: str, search: type[Search]) -> float | None:
    """When the trial ended that first showed it. It stops once replays have borne that out."""

    def stop_if_confirmed(line: str) -> None:
        if line.endswith("1 failure"):
            signal.raise_signal(signal.SIGINT)

    with tempfile.TemporaryDirectory() as folder:
        found = explored(with_flaw(Path(folder), flaw), say=stop_if_confirmed, search=search)
    return min((failure.found_after for failure in found.failures), default=None)


def finding(flaws: list[str]) -> bool:
    times = {}
    for flaw in flaws:
        times[flaw] = [first_failure(flaw, search) for search in (Search, Uniform)]
        ours, uniform = (f"{t:.0f} s" if t else f"not in {BUDGET} s" for t in times[flaw])
        print(f"{flaw}: {ours}; uniform random: {uniform}", flush=True)
    ours, uniform = (
        statistics.mean(t or BUDGET for t in column) for column in zip(*times.values(), strict=True)
    )
    print(
        f"mean, with a miss as {BUDGET} s: {ours:.0f} s against {uniform:.0f} s; ratio {ours / uniform:.2f}"
    )
    return ours < uniform


if __name__ == "__main__":
    part, *named = sys.argv[1:] or ["both"]
    results = [speed()] if part != "finding" else []
    results += [finding(named or [*GATEWAY, *OUTBOX])] if part != "speed" else []
    sys.exit(0 if all(results) else 1)
