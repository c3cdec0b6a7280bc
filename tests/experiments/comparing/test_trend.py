import shutil

from testbed.experiments.comparing.trend import trend_of
from tests.support.histories import usage
from tests.support.runs import called
from tests.support.saved_runs import DOUBT, HOSTILE, NAIVE, saved


def drifts(series):
    return [{change.metric for change in point.drift if change.finding == "worse"} for point in series.points]


def test_a_slide_too_slow_to_see_from_run_to_run_adds_up(tmp_path):
    for day in range(4):
        saved(tmp_path / f"{9 - day}", lambda at, day=day: {"latency": 1.1**day + at / 1e3})
    (series,) = trend_of(tmp_path).series
    assert [point.run for point in series.points] == ["9", "8", "7", "6"]
    assert ["latency_p50" in drift for drift in drifts(series)] == [False, False, False, True]


def test_runs_with_their_own_seeds_are_held_against_the_first_few(tmp_path):
    for seed, megabytes in enumerate([100, 102, 99, 101, 100, 103, 160]):
        saved(tmp_path / str(seed), seed=seed, play={"extra": [usage(1, megabytes * 1e6)]})
    saved(tmp_path / "naive", NAIVE, seed=7)
    (series,) = trend_of(tmp_path).series
    assert drifts(series)[:7] == [set()] * 6 + [{"peak_memory"}]
    assert "success_rate" in drifts(series)[7]
    assert [point.untested is None for point in series.points] == [False] * 5 + [True] * 3


def test_doubted_damaged_copied_and_unlike_runs_cause_no_drift(tmp_path):
    saved(tmp_path / "0", lambda at: "error", {"extra": [DOUBT]}, name=HOSTILE)
    shutil.copytree(saved(tmp_path / "1", name=HOSTILE), tmp_path / "copy")
    saved(tmp_path / "2", NAIVE, {"extra": [DOUBT]}, name=HOSTILE)
    saved(tmp_path / "3", NAIVE, name=HOSTILE, profile="2G")
    (saved(tmp_path / "4") / "result.json").unlink()
    saved(tmp_path / "5", NAIVE, name=HOSTILE)
    trend = trend_of(tmp_path)
    assert [[bool(point.drift) for point in series.points] for series in trend.series] == [
        [False] * 3 + [True],
        [False],
    ]
    assert [one.run for one in trend.left_out] == [str(tmp_path / "4"), str(tmp_path / "copy")]
    shown = called("trend", tmp_path)
    assert shown.returncode == 0 and shown.stdout.count("WORSE") == 1
    assert "\x1b" not in shown.stdout and "<script>alert(1)</script>" in shown.stdout


def test_a_word_error_rate_may_exceed_100_percent(tmp_path):
    for day in range(6):
        saved(tmp_path / str(day), lambda at: "ok", load={"score": "wer"})
    (series,) = trend_of(tmp_path).series
    assert (series.points[-1].metrics["wer"].value, drifts(series)[-1]) == (2, set())
