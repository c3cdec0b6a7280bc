import json

from tests.support.runs import contained, needs_docker, play

pytestmark = needs_docker

LOAD = {"url": "http://app:8000/", "rate": "15/min", "arrivals": "even", "deadline": "30s"}


def test_a_small_slow_disk_that_fills_up(tmp_path):
    scenario = {
        "sites": {"device": {"hardware": {"disk": {"write": "5MB/s", "read": "10MB/s", "size": "64MB"}}}},
        "services": {"app": contained("writer.py", volumes=["data:/data"])},
        "load": LOAD,
        "duration": "9s",
        "timeline": [{"at": "3.5s", "for": "2s", "fault": "pressure", "disk": "100%"}],
    }
    run = play(tmp_path, scenario)
    first, full, last = (json.loads(request["body"]) for request in run.events("request"))
    assert min(first["seconds"], last["seconds"]) > 1.7
    assert 50 * 2**20 < first["size"] <= 64 * 2**20
    assert full == {"error": "No space left on device"}
    assert run.stressed["faults"][0]["touched"]["bytes"] > 40 * 2**20
    assert not [doubt for doubt in run.result["doubts"] if doubt["kind"] == "limit_not_enforced"]


def test_a_size_with_no_volume_to_bound_is_not_passed_off_as_enforced(tmp_path):
    scenario = {
        "sites": {"device": {"hardware": {"disk": {"size": "64MB"}}}},
        "services": {"app": contained("answers.py")},
        "load": LOAD,
        "duration": "1s",
    }
    run = play(tmp_path, scenario)
    assert run.code == 3
    assert "its services have no named volume" in run.result["doubts"][0]["text"]
