"""`testbed board`, with made-up runs in place of the two engines."""

import json
import os
from types import SimpleNamespace

import pytest

from testbed.experiments import board
from testbed.scoring.remark import Remark
from tests.support.histories import Run
from tests.support.runs import called

BOARD = "ssh://pi@clinic-pi.invalid"
PI = {"Name": "clinic-pi", "Architecture": "aarch64", "NCPU": 4, "MemTotal": 1900 * 2**20}
LAPTOP = {"Name": "laptop", "Architecture": "x86_64", "NCPU": 8, "MemTotal": 2**34}
KEYS = {
    "profile": "3G, pi 4, 2 GB",
    "services": {"app": {"image": "app", "arm_image": "app:arm"}},
    "duration": "20s",
    "expect": ["success_rate >= 90%"],
}


@pytest.fixture
def play(tmp_path, monkeypatch):
    """`changes` go into each side's result, by whether it is the board's. `played` notes what was asked."""
    monkeypatch.delenv("DOCKER_HOST", raising=False)

    def play(*more, facts=PI, changes=lambda result, is_board: None):
        run, played = Run(tmp_path / "made-up", **KEYS), {}

        def run_plan(plan, scenario, out, observer, discard_writes):
            played[os.environ.get("DOCKER_HOST")] = plan
            assert discard_writes  # Or the second would start from other files.
            result = scored.model_copy(deep=True)
            changes(result, "DOCKER_HOST" in os.environ)
            return None, result

        scored = run.play().score()
        monkeypatch.setattr(board, "run_plan", run_plan)
        monkeypatch.setattr(
            board, "engine", lambda: SimpleNamespace(info=facts if "DOCKER_HOST" in os.environ else LAPTOP)
        )
        done = called(
            "board", "made-up/scenario.yaml", "pi@clinic-pi.invalid", "--out", "out", *more, cwd=tmp_path
        )
        saved = tmp_path / "out/board.json"
        done.played, done.saved = played, saved.exists() and json.loads(saved.read_text())
        return done

    return play


def slower_board(result, is_board):
    stressed = result.conditions["stressed"]
    stressed.metrics |= {"latency_p50": 1.2 if is_board else 1, "latency_p95": 6 if is_board else 2}
    stressed.board_ranges = {} if is_board else {"latency_p50": (0.7, 1.5), "latency_p95": (1.4, 3)}


def test_the_board_is_not_slowed_and_its_times_are_held_to_the_ranges(play):
    done = play(changes=slower_board)
    assert done.returncode == 0, done.stdout
    real, emulated = (done.played[address].conditions["stressed"] for address in (BOARD, None))
    own = real.sites["device"].hardware
    assert (own.speed, own.cores, own.memory, own.arch) == (None, None, None, None)
    assert emulated.sites["device"].hardware.cores == 4
    assert (real.services["app"].image, emulated.services["app"].image) == ("app:arm", "app")
    assert (real.links, real.loads) == (emulated.links, emulated.loads)
    rows = {row["metric"]: (row["ratio"], row["is_in_range"]) for row in done.saved["rows"]}
    assert (rows["latency_p50"], rows["latency_p95"]) == ((1.2, True), (3, False))
    assert "OUTSIDE" in done.stdout and done.saved["cautions"] == []
    assert "DOCKER_HOST" not in os.environ


def test_a_run_with_a_doubt_gives_no_ratio(play):
    def doubted(result, is_board):
        slower_board(result, is_board)
        if is_board:
            result.doubts, result.verdict = (
                [Remark(kind="link_late", text="the link ran late")],
                "inconclusive",
            )

    done = play(changes=doubted)
    assert done.returncode == 3
    assert {(row["ratio"], row["is_in_range"]) for row in done.saved["rows"]} == {(None, None)}
    assert "on the board: the link ran late" in done.stdout


def test_another_kind_of_board_is_pointed_out(play):
    done = play(facts=PI | {"Architecture": "armv7l", "MemTotal": 2**30})
    assert "it is armv7, not arm64; it has 1 GB, not 2 GB" in done.stdout


def test_a_fault_that_takes_memory_still_has_a_budget_on_the_board(play):
    done = play("--set", "timeline=[{at: 1s, fault: pressure, memory: 50%}]")
    real, emulated = (done.played[at].conditions["stressed"].sites["device"].hardware for at in (BOARD, None))
    assert real.budget == emulated.budget


def test_a_broken_run_is_not_compared(play):
    done = play(changes=lambda result, is_board: setattr(result, "status", "broken"))
    assert (done.returncode, list(done.played), done.saved) == (4, [BOARD], False)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("profile=3G", "emulates no device"),
        ("sites.device.count=2", "one board cannot be 2 devices"),
        ("services.helper={command: sleep 9}", "services.helper: a local process cannot run on the board"),
        ("services.app.site=cloud", "the board would have nothing to do"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_run(play, setting, said):
    done = play("--set", setting)
    assert (done.returncode, done.played) == (2, {})
    assert said in done.stdout


def test_the_board_cannot_be_the_usual_engine_too(play, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", BOARD)
    done = play()
    assert (done.returncode, "cannot also emulate itself" in done.stdout) == (2, True)
