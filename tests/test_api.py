"""The Python interface, the pytest fixture and `testbed up`."""

import json
import re
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from testbed import api
from tests.support.host import wait_until
from tests.support.runs import BASE_IMAGE, REPOSITORY, TESTBED, contained, needs_docker, write_scenario

SCENARIO = {
    "links": {"uplink": {"rtt": "100ms"}},
    "services": {
        "app": contained("planted.py", "mended", environment={"LLM": "http://llm:8000"}),
        "llm": contained("answers.py", site="cloud"),
    },
    "load": {"url": "http://app:8000/ask", "rate": "2/s", "arrivals": "even"},
    "duration": "1s",
    "timeline": [{"name": "busy", "at": "0s", "fault": "http", "service": "llm", "status": 503}],
}


def ask(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
        return json.load(reply)


def is_normal(url):
    return "degraded" not in ask(url)


@needs_docker
def test_a_system_held_up_by_the_fixture(testbed, tmp_path):
    system = testbed.up(write_scenario(tmp_path, SCENARIO | {"timeline": []}))
    assert wait_until(lambda: is_normal(system.url()))
    began = time.monotonic()
    ask(system.url("llm"))
    assert time.monotonic() - began >= 0.2
    with system.outage() as touched:
        assert not is_normal(system.url())
    assert touched["packets"] > 0
    with (
        system.fault("http", service="llm", status=429, retry_after="2s"),
        pytest.raises(HTTPError) as refusal,
    ):
        ask(system.url("llm", site="cloud"))
    assert refusal.value.headers["Retry-After"] == "2"
    with system.fault("kill", service="llm"):
        assert not is_normal(system.url())
    assert wait_until(lambda: is_normal(system.url()))
    assert system.logs("llm") == "answering\nanswering"
    with pytest.raises(api.InputError, match="did you mean 'uplink'"), system.outage("uplnk"):
        pass


@needs_docker
def test_a_run_gives_a_typed_result(testbed, tmp_path):
    result = testbed.run(write_scenario(tmp_path, SCENARIO), settings={"load.rate": "4/s", "timeline": []})
    assert result.conditions["stressed"].outcomes["ok"] == 4
    assert api.score(tmp_path / "run-1") == result


@needs_docker
def test_up_switches_faults_as_it_is_told(tmp_path):
    command = [*TESTBED, "up", write_scenario(tmp_path, SCENARIO)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as up:

        def tell(line):
            print(line, file=up.stdin, flush=True)
            return up.stdout.readline()

        try:
            url = up.stdout.readline().removeprefix("Up at ").strip()
            assert "(busy)" in up.stdout.readline()
            for line, name in (("", "The outage"), ("busy", "busy")):
                assert tell(line) == f"{name} is on.\n"
                assert not is_normal(url)
                assert tell(line) == f"{name} is off.\n"
                assert wait_until(lambda: is_normal(url))
            tell("q")
            assert up.wait(120) == 0
        finally:
            up.kill()


@needs_docker
@pytest.mark.parametrize(("variant", "passes"), [("resilient", True), ("naive", False)])
def test_the_readmes_pytest_example(tmp_path, monkeypatch, variant, passes):
    (example,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
    (tmp_path / "test_example.py").write_text(example)
    # The sample's own code, from a mount and with no models, so that its image need not be built.
    sample = yaml.safe_load((REPOSITORY / "scenarios/rag.yaml").read_text())
    sample["load"]["dataset"] = str(REPOSITORY / "images/rag/questions.jsonl")
    for service in sample["services"].values():
        service.pop("arm_image", None)
        service |= {"image": BASE_IMAGE, "volumes": [f"{REPOSITORY}/images/rag:/app:ro"]}
        service["environment"] |= {"MODELS": "none", "PYTHONPATH": "/app"}
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/rag.yaml").write_text(yaml.safe_dump(sample))
    monkeypatch.setenv("VARIANT", variant)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    command = [sys.executable, "-m", "pytest", tmp_path, "--rootdir", tmp_path, "-p", "no:cacheprovider"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert ("1 passed" if passes else "ReadTimeout") in done.stdout, done.stdout
