"""Links in whole runs."""

import sys
from pathlib import Path

import pytest

from tests.support.runs import command, needs_root, play, write_scenario
from tests.support.wires import has_netem, link_scenario

pytestmark = needs_root
FLOODER = [sys.executable, str(Path(__file__).with_name("flooder.py"))]


def scenario(link, timeline=(), duration="2s", **services):
    return link_scenario(link, timeline, duration=duration) | {
        "services": {"app": {"command": FLOODER, "site": "cloud"}} | services,
        "load": {"url": "http://app:8000/", "rate": "1/s", "arrivals": "even", "deadline": "3s"},
    }


def test_more_than_the_engine_can_carry_makes_the_run_inconclusive(tmp_path):
    run = play(tmp_path, scenario({"profile": "3G"}, flood={"command": [*FLOODER, "app"]}))
    assert run.code == 3, run.output
    assert "the link uplink could not keep up" in " ".join(run.output.split())


def test_a_trace_starts_with_the_timeline_and_a_fault_counts_what_it_touched(tmp_path):
    (tmp_path / "log.csv").write_text(
        "time_s,down_kbps,up_kbps\n0,900,900\n0.5,0,0\n1.8,900,900\n9,900,900\n"
    )
    refusal = {"at": "2.5s", "for": "2s", "fault": "outage", "mode": "reject"}
    run = play(tmp_path, scenario({"trace": "log.csv"}, [refusal], duration="5s"))
    assert (run.stressed["outcomes"]["ok"], run.stressed["outcomes"]["error"]) == (3, 2), run.output
    assert run.stressed["metrics"]["latency_max"] > 0.79
    assert run.events("fault")[-1]["touched"]["packets"] == 2


@pytest.mark.skipif(has_netem(), reason="this kernel has netem")
def test_tc_without_netem_names_the_packet_engine(tmp_path):
    run = play(tmp_path, scenario({"engine": "tc"}))
    assert run.code == 4
    assert "no netem; use `engine: packet`" in " ".join(run.output.split())


def test_a_bad_trace_is_refused_before_anything_starts(tmp_path):
    (tmp_path / "trace").write_text("5\n9\n7\n")
    done = command("run", write_scenario(tmp_path, scenario({"trace": "trace"})), "--out", tmp_path / "run")
    assert done.returncode == 2 and "trace:3: time goes backwards" in done.stdout.replace("\n", "")
    assert not (tmp_path / "run").exists()
