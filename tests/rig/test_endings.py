"""However a run ends, nothing is left, and what was recorded is kept."""

import json
import signal

import pytest

from tests.support.host import Background, is_running, run_id_of, traces_of, wait_until
from tests.support.runs import command, contained, needs_docker, write_scenario

pytestmark = needs_docker

SCENARIO = {
    "profile": "3G",
    "sites": {"device": {"hardware": {"memory": "200MB", "slowdown": 2}}},
    "services": {
        "app": contained("answers.py", volumes=["data:/data"]),
        "llm": contained("answers.py", site="cloud"),
    },
    "load": {"url": "http://app:8000/ask", "rate": "5/s", "deadline": "60s"},
    "duration": "3s",
    "timeline": [{"at": "1s", "fault": "pause", "service": "app"}],
}


@pytest.mark.parametrize("moment", ['"starting"', '"started"', '"request"', '"draining"'])
def test_ctrl_c_at_any_phase(tmp_path, moment):
    with Background(write_scenario(tmp_path, SCENARIO), tmp_path / "run") as run:
        run.await_record(moment)
        helpers = run.descendants()
        run.process.send_signal(signal.SIGINT)
        run.process.send_signal(signal.SIGINT)
        assert run.process.wait(120) == 130, run.output
    assert traces_of(run_id_of(run.folder)) == []
    assert not any(map(is_running, helpers))
    result = json.loads((run.folder / "result.json").read_text())
    assert (result["status"], result["verdict"]) == ("interrupted", "inconclusive")
    assert moment in (run.folder / "stressed/history.jsonl").read_text()


@pytest.mark.parametrize("victims", ["command", "rig", "both"])
def test_after_kill_9_whichever_is_left_cleans_up(tmp_path, victims):
    with Background(write_scenario(tmp_path, SCENARIO), tmp_path / "run") as run:
        run.await_record('"draining"')
        run_id, helpers = run_id_of(run.folder), run.descendants()
        (rig,) = [process for process in helpers if "testbed.rig" in process.cmdline()]
        if victims == "both":
            rig.suspend()
        if victims != "rig":
            run.process.kill()
        if victims != "command":
            rig.kill()
        assert run.process.wait(120) == (4 if victims == "rig" else -9), run.output
    if victims == "both":
        wait_until(lambda: not is_running(rig))
        assert command("clean").returncode == 0
    wait_until(lambda: not traces_of(run_id) and not any(map(is_running, helpers)), 60)
    with (run.folder / "stressed/history.jsonl").open("a") as history:
        history.write('{"type": "requ')
    command("score", run.folder)
    assert json.loads((run.folder / "result.json").read_text())["verdict"] == "inconclusive"


def test_two_runs_at_once_do_not_collide_and_clean_leaves_them_alone(tmp_path):
    scenario = write_scenario(tmp_path, SCENARIO | {"duration": "6s", "timeline": []})
    with Background(scenario, tmp_path / "a") as a, Background(scenario, tmp_path / "b") as b:
        a.await_record('"started"')
        assert run_id_of(a.folder) not in command("clean").stdout
        for run in (a, b):
            run.process.wait(180)
            stressed = json.loads((run.folder / "result.json").read_text())["conditions"]["stressed"]
            assert stressed["metrics"]["success_rate"] == 1, run.output


def test_a_full_disk_is_exit_4_with_the_cause(tmp_path):
    with Background(write_scenario(tmp_path, SCENARIO), tmp_path / "run") as run:
        run.await_record('"request"')
        (run.folder / ".result.json.partial").symlink_to("/dev/full")
        run.process.send_signal(signal.SIGINT)
        assert run.process.wait(120) == 4, run.output
    assert "No space left on device" in run.output and "Traceback" not in run.output
    assert traces_of(run_id_of(run.folder)) == []
