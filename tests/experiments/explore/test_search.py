"""The search and the shrinking, against made-up systems."""

from itertools import count, permutations

import pytest

from testbed.errors import InputError
from testbed.experiments.explore.reports import recurrence
from testbed.experiments.explore.summary import summarise
from testbed.experiments.explore.trials import STARTS, Moment, Played, Ruling
from tests.support.breakable import gateway
from tests.support.made_up_trials import drive, explorer_of, ruling_of

STUCK, WRONG, CRASH = ["recovery_time"], ["silent_failure_rate"], ["crashes", "recovery_time"]


def on_a_429(steps):
    return STUCK * any(
        getattr(s.spec, "status", 0) == 429 and s.fails("llm") and s.lasts > 0.5 for s in steps
    )


def on_any_failure(steps):
    return STUCK * any(step.fails("llm") for step in steps)


def when_both_fail(steps):
    pairs = permutations(steps, 2)
    return WRONG * any(a.fails("llm") and b.fails("standby") and a.overlap(b) > 0.2 for a, b in pairs)


def on_a_second_trip(steps):
    pairs = permutations(steps, 2)
    return STUCK * any(a.fails("llm") and b.fails("llm") and b.at - a.end > 0.3 for a, b in pairs)


def on_booting_offline(steps):
    pairs = permutations(steps, 2)
    return CRASH * any(
        a.fails("llm") and b.spec.stops_processes and "app" in b.reach and a.at < b.end < a.end
        for a, b in pairs
    )


def at_one_moment(steps):
    return WRONG * any(s.spec.stops_processes and "app" in s.reach and 6.3 < s.at < 7.1 for s in steps)


def explored(folder, flaw, keys=None, **options):
    explorer = drive(
        explorer_of(gateway(folder, **keys or {})), flaw, until=lambda e: e.failures(), **options
    )
    return summarise(explorer, 0)


@pytest.mark.parametrize(
    ("flaw", "needed", "gate"),
    [
        (on_a_429, 1, "recovery_time <= 8s"),
        (when_both_fail, 2, "silent_failure_rate == 0%"),
        (on_a_second_trip, 2, "recovery_time <= 8s"),
        (on_booting_offline, 2, "crashes == 0"),
        (at_one_moment, 1, "silent_failure_rate == 0%"),
    ],
)
def test_a_flaw_is_found_once_and_shrunk_to_the_faults_that_it_needs(tmp_path, flaw, needed, gate):
    found = explored(tmp_path, flaw)
    (failure,) = found.failures
    assert (len(failure.timeline), failure.gate, found.exit_code) == (needed, gate, 1)
    assert failure.failed == failure.replays >= 4 and failure.is_shrunk


def test_a_pair_that_always_fails_is_reported_before_a_part_of_it_that_fails_by_luck(tmp_path):
    replays = count()

    def flaw(steps):
        is_alone = len(steps) == 1 and steps[0].spec.fault == "kill" and steps[0].fails("llm")
        return when_both_fail(steps) or WRONG * (is_alone and next(replays) in (0, 1, 5))

    (failure,) = summarise(drive(explorer_of(gateway(tmp_path)), flaw), 0).failures
    assert len(failure.timeline) == 2 and failure.failed == failure.replays >= 4


def test_a_failure_by_luck_is_not_reported_by_its_luckiest_replay(tmp_path):
    replays = count()

    def flaw(steps):
        return WRONG * (len(steps) == 1 and steps[0].spec.fault == "portal" and next(replays) in (0, 1, 5))

    (failure,) = explored(tmp_path, flaw).failures
    assert failure.failed == 1 and failure.replays >= 8


@pytest.mark.parametrize(("window", "is_a_race"), [(0.05, True), (0.5, False)])
def test_a_failure_that_needs_one_instant_is_called_a_race(tmp_path, window, is_a_race):
    def flaw(steps):
        return WRONG * any(
            s.spec.fault == "kill" and s.fails("llm") and abs(s.at - 5.5) < window for s in steps
        )

    (failure,) = explored(tmp_path, flaw).failures
    assert ("race" in recurrence(failure)) == is_a_race


def test_a_service_is_stopped_as_its_rare_work_begins_and_in_its_midst(tmp_path):
    explorer = explorer_of(gateway(tmp_path))
    while len(explorer.played) < 90:
        trial = explorer.next(lambda *_: True)
        ruling = ruling_of(explorer, trial, lambda steps: [])
        ruling.behaviour.moments = [Moment(at=4.5, service="app")]
        explorer.learn(Played(trial=trial, ruling=ruling))
    entries = [entry for played in explorer.played for entry in played.trial.timeline]
    assert {"4.53s", "4.85s"} <= {entry["at"] for entry in entries if entry["fault"] in ("kill", "power_cut")}


def test_a_fault_is_shortened_with_a_margin_and_softened(tmp_path):
    (failure,) = explored(tmp_path, on_a_429).failures
    (entry,) = failure.timeline
    assert (entry["status"], entry["service"], entry["for"]) == (429, "llm", "1.2s")
    assert float(entry["share"].rstrip("%")) < 50
    assert failure.sentence.startswith("With HTTP fault on llm (status 429")


def test_the_many_faults_of_one_cause_are_one_failure_and_two_causes_are_two(tmp_path):
    explorer = explorer_of(gateway(tmp_path))
    found = summarise(drive(explorer, lambda steps: on_any_failure(steps) + at_one_moment(steps), 150), 0)
    assert sorted(failure.gate.split()[0] for failure in found.failures) == STUCK + WRONG
    states = {(cell.fault, cell.target): cell.state for cell in found.coverage}
    assert {states[kind, "llm"] for kind in ("http", "kill", "pause")} == {"broke"}
    assert states["link", "uplink"] == "held" and states["pause", "app"] == "held"
    assert len(found.failures[0].also) > 5


def test_a_sound_system_passes_with_how_much_was_tried_and_a_seed_gives_the_same_schedules(tmp_path):
    def play(seed):
        explorer = drive(explorer_of(gateway(tmp_path), seed=seed), lambda steps: [], 50)
        return explorer, [played.trial.timeline for played in explorer.played]

    explorer, timelines = play(1)
    found = summarise(explorer, 0)
    assert (found.exit_code, found.trials, found.failures) == (0, 50, [])
    assert found.schedules[1] > 20 and found.schedules[2] > 5
    assert {429, 500, 503} <= {entry.get("status") for timeline in timelines for entry in timeline}
    assert timelines == play(1)[1] != play(2)[1]
    for played in explorer.played:
        schedule = played.trial.schedule
        assert all(step.end + 4 <= schedule.duration + 1e-6 for step in schedule.steps)


def test_the_first_pairs_restart_beside_a_dead_dependency_and_repeat_a_fault(tmp_path):
    explorer = drive(explorer_of(gateway(tmp_path)), lambda steps: [], 70)
    pairs = [played.trial.schedule.steps for played in explorer.played if played.trial.purpose == "pair"]
    during = [(explorer.moves[a], explorer.moves[b]) for a, b in pairs if b.at < a.end - 0.01]
    assert not any(first.shuts_an_entry for first, _ in during)
    assert any(first.cell == ("kill", "llm") and second.shuts_an_entry for first, second in during)
    assert any(a.move == b.move and b.at > a.end + 0.6 for a, b in pairs)


def test_the_field_brings_no_power_cut_to_the_cloud_and_no_proxy_before_the_entry(tmp_path):
    cells = {
        move.cell for move in drive(explorer_of(gateway(tmp_path)), lambda s: [], 20).moves.by_name.values()
    }
    assert {("power_cut", "device"), ("http", "llm"), ("http", "standby"), ("kill", "app")} <= cells
    assert cells.isdisjoint({("power_cut", "cloud"), ("http", "app"), ("pressure", "device")})


def test_a_system_that_fails_with_no_fault_is_reported_as_that_and_the_other_gates_go_on(tmp_path):
    found = summarise(drive(explorer_of(gateway(tmp_path)), lambda steps: WRONG + on_a_429(steps), 70), 0)
    assert [(f.name, len(f.timeline)) for f in found.failures] == [
        ("no-fault-silent-failure-rate", 0),
        ("recovery-time-http-llm", 1),
    ]


def test_a_system_that_does_not_start_ends_the_search(tmp_path):
    found = summarise(
        drive(explorer_of(gateway(tmp_path)), lambda steps: Ruling(broken={STARTS: "app died"})), 0
    )
    assert [failure.sentence for failure in found.failures] == [
        "With no fault, the system does not start: app died."
    ]
    assert found.trials < 40


@pytest.mark.parametrize("metrics", [STUCK, WRONG])
def test_a_failure_that_does_not_recur_is_only_a_note(tmp_path, metrics):
    trials = count()
    found = explored(tmp_path, lambda steps: metrics * (next(trials) == 5), trials=30)
    assert (found.exit_code, found.failures) == (0, [])
    assert any("did not bear it out" in note for note in found.notes)


def test_a_cell_whose_failure_is_not_yet_replayed_has_not_held(tmp_path):
    def on_a_503(steps):
        return WRONG * any(getattr(s.spec, "status", 0) == 503 and s.fails("llm") for s in steps)

    explorer = explorer_of(gateway(tmp_path))
    while not explorer.cases:
        trial = explorer.next(lambda *_: True)
        explorer.learn(Played(trial=trial, ruling=ruling_of(explorer, trial, on_a_503)))
    found = summarise(explorer, 0)
    (cell,) = [cell for cell in found.coverage if (cell.fault, cell.target) == ("http", "llm")]
    assert (found.exit_code, cell.state) == (3, "in doubt") and cell.trials > 1


def test_a_system_that_is_only_slow_to_recover_is_given_longer_and_holds(tmp_path):
    explorer = explorer_of(gateway(tmp_path))
    gate = explorer.criteria.gates[-1]

    def slow(steps):
        is_first = len(explorer.played) == 2
        return Ruling(unfinished=[gate]) if is_first else Ruling(held=[gate], recovery=6)

    assert summarise(drive(explorer, slow, 40), 0).exit_code == 0
    last = [played.trial for played in explorer.played if played.trial.purpose != "shrink"][-1].schedule
    assert last.duration >= max(step.end for step in last.steps) + 7


def test_trials_in_doubt_are_played_again_and_never_pass(tmp_path):
    found = explored(
        tmp_path, lambda steps: Ruling(doubts={"starved": "it waited"}) if steps else [], trials=20
    )
    assert (found.exit_code, found.reason) == (3, "no trial with a fault could be vouched for: it waited")
    assert {cell.state for cell in found.coverage} == {"in doubt", "not tried"}


def test_told_the_trials_so_far_it_goes_on_as_if_it_had_not_stopped(tmp_path):
    scenario = gateway(tmp_path)
    whole = drive(explorer_of(scenario), on_a_429, 30, side_by_side=1)
    halfway = next(i for i, played in enumerate(whole.played) if played.trial.purpose == "shrink") + 4
    resumed = explorer_of(scenario)
    for played in whole.played[:halfway]:
        resumed.learn(type(played).model_validate_json(played.as_line()))
    drive(resumed, on_a_429, 30 - halfway, side_by_side=1)
    assert [played.trial for played in resumed.played] == [played.trial for played in whole.played]


def test_keys_limit_the_faults_their_targets_and_their_strengths(tmp_path):
    faults = ["kill", {"fault": "http", "status": [418, 502], "share": "20%..40%"}]
    keys = {"faults": faults, "targets": "llm", "longest": "1s", "most_faults": 1}
    explorer = drive(explorer_of(gateway(tmp_path, explore=keys)), lambda steps: [], 30)
    entries = [entry for played in explorer.played for entry in played.trial.timeline]
    assert len(entries) == 28 and {entry["service"] for entry in entries} == {"llm"}
    assert {entry.get("status") for entry in entries} == {None, 418, 502}
    assert all(20 <= float(entry.get("share", "30%")[:-1]) <= 40 for entry in entries)
    assert all(float(entry["for"][:-1]) <= 1 for entry in entries)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"faults": ["outtage"]}, "did you mean 'outage'"),
        ({"targets": ["lm"]}, "did you mean 'llm'"),
        ({"faults": [{"fault": "http", "staus": 500}]}, "did you mean 'status'"),
        ({"faults": [{"fault": "http", "service": "db", "status": 500}]}, "unknown service 'db'"),
        ({"faults": [{"fault": "kill", "at": "1s"}]}, "the search chooses this"),
        ({"faults": [{"fault": "link", "loss": "50%..5%"}]}, "a range goes upwards"),
        ({"faults": [{"fault": "link", "down": "50kbit..1Mbit"}]}, "the same unit"),
        ({"faults": [{"fault": "exec", "command": "login --password hunter22"}]}, "as a \\${VARIABLE}"),
    ],
)
def test_a_mistake_in_the_keys_is_named(tmp_path, keys, said):
    with pytest.raises(InputError, match=f"(?i){said}"):
        explorer_of(gateway(tmp_path, explore=keys))
