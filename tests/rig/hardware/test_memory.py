import mmap
import os

import pytest

from tests.support.runs import contained, local, needs_docker, needs_root, play

MB = 2**20
pytestmark = needs_root
RUNTIMES = [pytest.param(local, id="process"), pytest.param(contained, id="docker", marks=needs_docker)]


def on_200_mb(services, path, **keys):
    load = {"url": f"http://{next(iter(services))}:8000{path}", "rate": "2/s", "arrivals": "even"}
    sites = {"device": {"hardware": {"memory": "200MB"}}}
    return {"sites": sites, "services": services, "load": load, "duration": "1s"} | keys


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_two_services_share_one_budget_and_the_victim_is_named(tmp_path, runtime):
    index = runtime("needs_memory.py", 130, ready={"port": 8000})
    run = play(tmp_path, on_200_mb({"index": index, "app": index | {"depends_on": ["index"]}}, "/"))
    (finding,) = run.findings("oom_kill")
    assert finding["service"] == "index"  # The kernel takes the larger.
    assert finding["text"].startswith("index was OOM-killed")
    assert finding["text"].endswith("device ran out of memory (200 MB)")
    assert (run.stressed["metrics"]["oom_kills"], run.findings("exited")) == (1, [])


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_mapped_file_counts_though_the_host_has_it_cached(tmp_path, runtime):
    weights = tmp_path / "weights"
    weights.write_bytes(os.urandom(MB) * 300)
    keys = {} if runtime is local else {"volumes": [f"{weights}:{weights}:ro"]}
    scenario = on_200_mb(
        {"app": runtime("on_device.py", "map", weights, **keys)}, "/weights", duration="2.5s"
    )
    for out in ("first", "second"):
        weights.read_bytes()
        run = play(tmp_path, scenario, out=out)
        site = run.stressed["sites"]["device"]
        assert "did not fit in 200 MB" in run.findings("thrashing")[0]["text"]
        assert site["major_faults"] > 0
        assert site["peak_anonymous"] < 50 * MB < 120 * MB < site["peak_mapped"] <= 200 * MB
        assert "memory_escaped" not in [doubt["kind"] for doubt in run.result["doubts"]]
    weights.unlink()


def test_a_file_that_something_else_keeps_mapped_makes_the_run_inconclusive(tmp_path):
    weights = tmp_path / "weights"
    weights.write_bytes(os.urandom(MB) * 300)
    scenario = on_200_mb({"app": local("on_device.py", "map", weights)}, "/weights", duration="2s")
    with weights.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as ours:
        sum(ours[::4096])
        run = play(tmp_path, scenario)
    weights.unlink()
    assert (run.code, "memory_escaped" in [doubt["kind"] for doubt in run.result["doubts"]]) == (3, True)
    assert run.stressed["metrics"]["peak_memory"] > 300 * MB


def test_a_spike_between_samples_is_the_peak(tmp_path):
    run = play(tmp_path, on_200_mb({"app": local("on_device.py")}, "/spike"))
    assert 60 * MB < run.stressed["metrics"]["peak_memory"] < 160 * MB
    assert run.findings("thrashing") == []


def test_memory_pressure_kills_the_service_and_is_not_counted_as_its_memory(tmp_path):
    timeline = [{"at": "500ms", "for": "1s", "fault": "pressure", "memory": "75%"}]
    run = play(
        tmp_path, on_200_mb({"app": local("needs_memory.py", 80)}, "/", duration="2s", timeline=timeline)
    )
    assert [finding["service"] for finding in run.findings("oom_kill")] == ["app"]
    assert [event["event"] for event in run.events("fault")] == ["start", "end"]
    assert run.stressed["metrics"]["peak_memory"] < 120 * MB
