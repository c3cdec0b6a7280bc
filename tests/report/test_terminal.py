import io
import json

import pytest
from rich.console import Console

from testbed.report.files import write_reports
from testbed.report.progress import Progress
from testbed.report.terminal import print_side_by_side, print_summary
from testbed.report.text import format_metric
from testbed.scoring.result import Result
from testbed.spec.profile import read_profile
from tests.support.histories import BLACKOUT, Run, between, history

ODD = "[bold]x[/nope] \x1b[2J :smile:"


def shown(show, what, **options):
    console = Console(file=io.StringIO(), width=80, **options)
    show(what, console)
    return console.file.getvalue()


def clinic(path, kind, **keys):
    expect = ["success_rate >= 80% during blackout", "recovery_time <= 10s"]
    scenario = {"name": path.name, "profile": "3G intermittent, 2 GB ARM", "timeline": [BLACKOUT]}
    run = Run(path, **scenario | {"expect": expect, "reference": True} | keys)
    return run.play(condition="reference").play(between(20, 34, kind))


def test_the_summary_tells_what_happened_in_80_columns(tmp_path):
    text = shown(print_summary, clinic(tmp_path / "naive", "timeout").play_arm_check().score())
    assert "during blackout, 28 of 30 requests timed out" in text
    assert f"|{'.' * 20}{'T' * 14}{'.' * 26}|" in text
    assert f"|{' ' * 20}{'#' * 15}{' ' * 25}|" in text
    for part in (">= 5 s", "facts, right at >= 100%", "uncalibrated", "FAIL: 1 of 2 gates failed"):
        assert part in text
    assert "68-84%" in text
    # The mean of 76.7% right, 2 of 30 and 1 - 28 of 30 in the blackout, and a 95th percentile that timed out.
    assert "Suitability 22 of 100 (1 gate failed; footprint unmeasured)" in text
    assert "…" not in text


def test_an_inconclusive_run_says_why(tmp_path):
    text = shown(print_summary, Run(tmp_path).score())
    assert "stressed: the condition never ran" in text
    assert "INCONCLUSIVE" in text


def test_runs_stand_side_by_side(tmp_path):
    results = [clinic(tmp_path / n, kind).score() for n, kind in (("naive", "timeout"), ("good", "fallback"))]
    rows = [line.split() for line in shown(print_side_by_side, results).splitlines()]
    assert ["success_rate", "76.7%", "100%"] in rows
    assert ["verdict", "FAIL", "PASS"] in rows


@pytest.mark.parametrize("terminal", [False, True])
def test_users_text_stays_text(tmp_path, terminal):
    run = Run(
        tmp_path, name=ODD, timeline=[BLACKOUT | {"name": ODD}], expect=[f"error_rate < 1% during {ODD}"]
    )
    doubt = {"type": "doubt", "t": 9, "kind": "odd", "detail": ODD + "\ud800"}
    events = run.history(between(20, 30, {"end": "error", "error": ODD}), [doubt])
    result = run.save(events).score()
    write_reports(run.scored())

    def follow(events, console):
        with Progress(run.plan.conditions["stressed"], console) as progress:
            for event in events:
                progress.on_event(event)

    for show, what in ((print_summary, result), (print_side_by_side, [result]), (follow, events)):
        text = shown(show, what, force_terminal=terminal)
        assert r"[bold]x[/nope] \x1b[2J :smile:" in text
        assert "\x1b[2J" not in text


def test_progress_is_plain_lines_off_a_terminal_and_live_on_one(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    run = Run(tmp_path, timeline=[BLACKOUT])

    def follow(events, console):
        with Progress(run.plan.conditions["stressed"], console) as progress:
            for event in events:
                progress.on_event(event)

    events = run.history(between(20, 34, "timeout"))[:-2]
    assert shown(follow, events, force_terminal=False).splitlines()[-2:] == [
        "stressed   20.0 s  blackout began",
        "stressed   20.0 s  120/120 requests: 92 answered, 28 timeout",
    ]
    assert "fault: blackout" in shown(follow, events, force_terminal=True)


def test_a_rare_failure_is_not_rounded_away():
    assert [format_metric("success_rate", v) for v in (0.99999, 1, 0.00001)] == [">99.9%", "100%", "<0.1%"]


def test_the_files_can_be_read_back(tmp_path):
    run = clinic(tmp_path, "timeout")
    result = run.score()
    write_reports(run.scored())
    saved = json.loads((tmp_path / "result.json").read_text())
    assert (saved["format"], saved["verdict"]) == (1, "fail")
    assert Result.model_validate(saved).model_dump() == result.model_dump()
    assert read_profile("profile.json", tmp_path).model_dump() == run.plan.profile.model_dump()


def test_progress_leaves_grading_until_the_run_is_over(tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit('the score was loaded')\n")
    condition = Run(tmp_path).plan.conditions["stressed"]
    load = condition.loads[0].model_copy(update={"score": f"{tmp_path}/mine.py:score"})
    console = Console(file=io.StringIO(), width=100)
    with Progress(condition.model_copy(update={"loads": [load]}), console) as progress:
        for event in history(condition, between(0, 5, "wrong")):
            progress.on_event(event)
    assert "120/120 requests: 120 answered" in console.file.getvalue()
