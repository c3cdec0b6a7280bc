"""Verdicts on generated systems, played on the fake clock, against what each system's own log shows."""

import math

import pytest

from testbed import api
from testbed.scenario.resolve import load_plan
from tests.support.generated import tally
from tests.support.generated.parts import Design
from tests.support.generated.scenario import write_scenario
from tests.support.generated.simulation import Simulation
from tests.support.generated.systems import GeneratedSystem

SEEDS = range(120)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    found = []
    for seed in SEEDS:
        system = GeneratedSystem(seed, tmp_path_factory.mktemp("generated"))
        assert not system.rehearsal.truth.was_disturbed()
        result = api.score(system.simulate()).model_dump(mode="json")
        found += tally.judge(seed, system.gates, system.rehearsal.truth, result)
    return found


def test_no_gate_gets_a_false_verdict(judged):
    false = [each for each in judged if each.kind in (tally.FALSE_PASS, tally.FALSE_FAIL)]
    assert list(map(str, false)) == []
    # Else a scorer that passed a metric's every gate, or failed it, would look right.
    for subject, counts in tally.counts(judged).items():
        assert 0 < counts["truly fail"] < counts["all"], subject


def test_few_systems_are_inconclusive(judged):
    assert tally.counts(judged)["system"][tally.INCONCLUSIVE] <= 0.1 * len(SEEDS)


def test_a_seed_always_gives_the_same_system(tmp_path):
    one, two = (GeneratedSystem(3, tmp_path / name) for name in ("one", "two"))
    assert (one.design, one.gates) == (two.design, two.gates)
    assert one.rehearsal.history == two.rehearsal.history


@pytest.mark.parametrize(
    ("habits", "name", "expected"),
    [
        ({"tries": 3, "fault": "503", "probe": "health", "probe_every": 0.1}, "retry_amplification", 3),
        ({"fault": "503", "load_retries": True}, "retry_amplification", 1),
        ({"fallback": "standby", "marker": "service", "probes_standby": True}, "fallback_rate", 0.25),
        ({"fallback": "local", "marker": "json", "timeout": 2}, "time_to_fallback", 2),
        ({"fallback": "apology", "fault": "kill"}, "silent_failure_rate during trouble", 1),
        ({"aftermath": "reloads", "deadline": 5, "fault": "503"}, "recovery_time", 3),
        ({"aftermath": "poisoned"}, "recovery_time", math.inf),
        ({"writes": True, "queues": True, "fault": "503"}, "lost_writes", 20),
        ({"writes": True, "tries": 2, "fault": "slow", "rate": 1}, "duplicate_writes", 4),
    ],
)
def test_the_truth_is_what_the_habits_imply(tmp_path, habits, name, expected):
    """By default: 5 requests a second for 16 s, and a fault from 4 s to 8 s."""
    design = Design(0, **habits)
    condition = load_plan(write_scenario(design, tmp_path)).conditions["stressed"]
    low, high = Simulation(design, condition).truth.ranges()[name]
    assert 0.75 * min(expected, design.after) <= low <= expected <= high <= 1.25 * expected
