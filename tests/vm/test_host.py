"""A whole Docker scenario on the host that most users have: cgroup v2, systemd, AppArmor and netem."""

from pathlib import Path

import pytest

from testbed.rig.engine import connect
from tests.support.runs import BASE_IMAGE, needs_docker, play
from tests.support.wires import has_netem

CGROUPS = Path("/sys/fs/cgroup")
pytestmark = [
    needs_docker,
    pytest.mark.skipif(
        not (has_netem() and (CGROUPS / "system.slice/cgroup.controllers").exists()),
        reason="needs root, netem, and cgroup v2 under systemd; `make test-vm` has them",
    ),
]


def test_a_docker_scenario_meets_its_memory_limit_and_its_outage(tmp_path):
    service = {
        "image": BASE_IMAGE,
        "command": "python3 /hoarder.py",
        "volumes": [f"{Path(__file__).with_name('hoarder.py')}:/hoarder.py:ro"],
        "ready": {"port": 8000, "timeout": "3m"},
    }
    # Long enough for an emulated processor's lateness to be within what a run forgives.
    load = {"arrivals": "even", "deadline": "20s"}
    scenario = {
        "profile": "3G",
        "links": {"uplink": {"engine": "tc"}},
        "sites": {"device": {"hardware": {"memory": "100MB", "cores": 1}}},
        "services": {"app": service, "api": service | {"site": "cloud"}},
        "load": [
            load | {"name": "hoard", "url": "http://app:8000/40", "rate": "15/min"},
            load | {"name": "ask", "url": "http://api:8000/0", "rate": "1/s"},
        ],
        "duration": "20s",
        "timeline": [{"name": "blackout", "at": "12s", "for": "4s", "fault": "outage"}],
    }
    run = play(tmp_path, scenario, seconds=900)

    assert run.result["verdict"] == "pass", run.output
    [limits] = run.events("limits")
    assert limits["memory"] == 100 * 2**20 and "cgroup v2" in limits["methods"]["size"]
    assert [e["service"] for e in run.events("service") if e["event"] == "oom_killed"] == ["app"]
    assert 70 * 2**20 < run.stressed["metrics"]["peak_memory"] <= 100 * 2**20
    assert run.stressed["outcomes"]["ok"] == 2 + 20
    assert run.stressed["faults"][0]["metrics"]["latency_max"] > 2
    assert run.events("traffic")[-1]["up"]["dropped"].keys() == {"outage"}
    assert not [c for c in connect().containers(all=True) if "testbed" in c["Image"]]
    assert not list(CGROUPS.glob("testbed*"))
