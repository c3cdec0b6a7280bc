import json
import subprocess
import time
from pathlib import Path
from statistics import median

import pytest

from testbed.rig.hardware.cgroups import ROOT, Cgroup, is_unified, lift_quotas
from tests.support.runs import TESTBED, Run, contained, local, needs_docker, needs_root, play, write_scenario

MB = 2**20
pytestmark = needs_root
HARDWARE = {"memory": "256MB", "reserved": "56MB", "cores": 1, "slowdown": 3}
LOAD = {"url": "http://app:8000/work", "rate": "3/s", "arrivals": "even"}


def on_device(service, **keys):
    return {"sites": {"device": {"hardware": HARDWARE}}, "services": {"app": service}, "load": LOAD} | keys


def replies(run, start=0, end=99):
    return [json.loads(event["body"]) for event in run.events("request") if start <= event["at"] < end]


def slowdown(run, *span):
    return median(reply["slowdown"] for reply in replies(run, *span))


@pytest.mark.parametrize("runtime", [local, pytest.param(contained, marks=needs_docker)])
def test_a_service_sees_its_device_and_is_paced(tmp_path, runtime):
    run = play(tmp_path, on_device(runtime("on_device.py"), duration="3s"))
    seen, site = replies(run)[-1], run.stressed["sites"]["device"]
    assert (seen["cores"], seen["cpuinfo"].count("processor\t"), seen["MemTotal"]) == (1, 1, 256 * MB)
    assert (seen["physical_cores"], len(seen["busy_ticks"]), int(seen["memory_limit"])) == (1, 1, 256 * MB)
    assert seen["busy_ticks"] > replies(run)[0]["busy_ticks"] and set(seen["quotas"]) <= {"-1", "max"}
    assert (150 * MB < seen["MemAvailable"] < 198 * MB, seen["SwapTotal"]) == (True, 0)
    assert run.stressed["outcomes"]["ok"] == 9  # So its own timeout fired each time.
    # A busy host can only add to these. benchmarks/pacer.py holds them to the target.
    assert slowdown(run) > 2.2 and site["achieved_slowdown"] > 2.2
    assert site["reserved"] == 56 * MB
    assert "56 MB of it reserved for the OS" in site["methods"]["size"]
    assert "it achieved" in site["methods"]["speed"]


def test_each_service_is_paced_by_its_own_kind_of_work(tmp_path):
    # A board so slow at both that any host is the faster.
    hardware = {"cores": 4, "speed": {"mips": 600, "gflops": 3}}
    services = {"model": local("two_kinds.py"), "app": local("two_kinds.py")}
    services["declared"] = local("two_kinds.py", work="general")
    paths = {"model": "multiply", "app": "count", "declared": "multiply"}
    load = [
        {"name": n, "url": f"http://{n}:8000/{path}", "rate": "0.5/s", "arrivals": "even", "deadline": "20s"}
        for n, path in paths.items()
    ]
    keys = {"sites": {"device": {"hardware": hardware}}, "services": services, "load": load}
    run = play(tmp_path, keys | {"application": "chat", "duration": "4s"})
    found = run.stressed["sites"]["device"]["services"]
    assert [found[name]["work"] for name in paths] == ["inference", "general", "general"]
    assert found["model"]["slowdown"] > 2 * max(found["app"]["slowdown"], found["declared"]["slowdown"]) > 3
    low, high = run.stressed["board_ranges"]["latency_p50"]
    assert low < run.stressed["metrics"]["latency_p50"] < high


def test_a_board_may_have_more_cores_than_the_host(tmp_path):
    keys = {"sites": {"device": {"hardware": {"cores": 64, "slowdown": 20}}}, "duration": "6s"}
    load = {"url": "http://app:8000/four", "rate": "0.5/s", "arrivals": "even"}
    run = play(tmp_path, on_device(local("two_kinds.py"), load=load, **keys))
    # On two of the board's cores it would be 40. A busy host can only add to it.
    assert 14 < min(reply["slowdown"] for reply in replies(run)) < 35
    assert run.stressed["sites"]["device"]["cores"] == 64


def test_pressure_slows_the_cores_and_takes_memory_while_it_lasts(tmp_path):
    timeline = [
        {"name": "hot", "at": "0s", "for": "1.5s", "fault": "pressure", "slowdown": 2.5, "memory": "100MB"},
        {"name": "busy", "at": "3s", "for": "2s", "fault": "pressure", "cpu": "100%"},
    ]
    run = play(tmp_path, on_device(local("on_device.py"), duration="5s", timeline=timeline))
    assert [event["event"] for event in run.events("fault")] == ["start", "end"] * 2
    assert (slowdown(run, 0.3, 1.2) > 6, slowdown(run, 3.6, 4.7) > 4.2) == (True, True)
    assert replies(run, 0.9, 1.1)[0]["MemAvailable"] < 100 * MB < replies(run, 2.5, 3)[0]["MemAvailable"]
    paces = [event["slowdown"] for event in run.events("usage")]
    assert (max(paces), paces[-1]) == (7.5, 3)
    assert run.stressed["metrics"]["peak_memory"] < 50 * MB


def test_host_hardware_undoes_the_profiles(tmp_path):
    keys = {"profile": "pi zero 2", "sites": {"device": {"hardware": "host"}}, "duration": "500ms"}
    run = play(tmp_path, on_device(local("on_device.py"), **keys))
    assert set(run.stressed["sites"]["device"]["methods"].values()) == {"this host's"}
    assert (replies(run)[0]["MemTotal"] > 512 * MB, run.result["arm_check"]) == (True, None)


def disturbed(tmp_path, service, disturb):
    """Plays a run, and calls `disturb` with the site's cgroup once the load has begun."""
    path, out = write_scenario(tmp_path, on_device(service, duration="6s")), tmp_path / "run"
    with subprocess.Popen([*TESTBED, "run", path, "--out", out], stdout=subprocess.DEVNULL) as process:
        history, deadline = out / "stressed" / "history.jsonl", time.monotonic() + 200
        while not (history.exists() and '"request"' in history.read_text()):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        run_id = json.loads((out / "manifest.json").read_text())["run_id"]
        (folder,) = (ROOT if is_unified() else ROOT / "memory").glob(f"testbed_{run_id}_*_s0*")
        disturb(Cgroup(folder.name, is_unified()))
        return Run(process.wait(200), "", out)


def test_limits_that_something_resets_are_put_back_and_the_gap_is_recorded(tmp_path):
    def lift(group):
        lift_quotas(group.folder("cpu"))
        lifted = {"memory.memsw.limit_in_bytes": -1, "memory.limit_in_bytes": -1}
        for name, value in ({"memory.max": "max"} if group.unified else lifted).items():
            if group.file(name).exists():
                group.write(name, value)

    run = disturbed(tmp_path, local("on_device.py"), lift)
    notes = " ".join(note["text"] for note in run.result["notes"] if note["kind"] == "limit_restored")
    assert ("reset memory." in notes, "the CPU quota" in notes) == (True, True)
    assert slowdown(run, 3) > 2.2


@pytest.mark.parametrize("runtime", [local, pytest.param(contained, marks=needs_docker)])
@pytest.mark.skipif(not Path("/run/systemd/system").exists(), reason="needs systemd; see tests/vm")
def test_limits_outlast_a_reload_of_systemd(tmp_path, runtime):
    def reload(group):
        subprocess.run(["systemctl", "daemon-reload"], check=True, timeout=100)
        assert group.read("memory.max" if group.unified else "memory.limit_in_bytes") == str(200 * MB)
        assert group.read("cpuset.cpus").isdigit()

    run = disturbed(tmp_path, runtime("on_device.py"), reload)
    assert slowdown(run, 4.5) > 2.2
    assert "limit_not_enforced" not in [doubt["kind"] for doubt in run.result["doubts"]]
