"""A fake `ollama serve` on a Pi 4 is found and held to the board's time, whoever calls it."""

import shutil
import sys

import pytest

from testbed.rig.language.boards import FITTED
from testbed.rig.language.costs import Costs
from testbed.rig.language.shape import shape_of
from tests.support.gguf_files import plain_model, write_gguf
from tests.support.runs import SERVICES, needs_root, play

CALL_ITSELF = """
import time, urllib.request
while True:
    try:
        began = time.monotonic()
        body = b'{"model": "m", "prompt": "a", "max_tokens": 6}'
        urllib.request.urlopen("http://localhost:11434/api/generate", body).read()
        print("took", time.monotonic() - began)
        time.sleep(600)
    except OSError:
        time.sleep(0.2)
"""


@needs_root
def test_calls_from_outside_and_inside_take_the_boards_time_also_after_a_kill(tmp_path):
    header = plain_model(10**8)
    write_gguf(tmp_path / "model", header)
    shutil.copy(SERVICES / "model_server.py", tmp_path / "serve")
    (tmp_path / "caller.py").write_text(CALL_ITSELF)
    # Python then has the command line of Ollama, and finds its packages by these variables.
    environment = {"MODEL_FILE": str(tmp_path / "model"), "PYTHONPATH": ":".join(sys.path)}
    environment |= {"PYTHONHOME": sys.base_prefix}
    script = f"{sys.executable} caller.py & exec -a ollama {sys.executable} serve"
    body = {"model": "m", "prompt": "{{ id }}", "max_tokens": 6, "stream": False}
    run = play(
        tmp_path,
        {
            "profile": "pi 4",
            "services": {"llm": {"command": ["bash", "-c", script], "environment": environment}},
            "load": {"url": "http://llm:11434/api/generate", "json": body, "rate": "1/s", "arrivals": "even"},
            "timeline": [{"at": "2.8s", "for": "0.5s", "fault": "kill", "service": "llm"}],
            "duration": "12s",
        },
    )
    least = 6 * Costs(shape_of(header), FITTED["pi-4"].rates, 4).step([0])
    requests = run.events("request")
    assert "refused" in next(each for each in requests if each["at"] == 3)["error"]
    answered = [each for each in requests if each["end"] == "reply"]
    assert max(each["at"] for each in answered) > 3
    assert min(each["latency"] for each in answered) >= least
    assert float(run.log("llm").partition("took ")[2].split()[0]) >= least
    (model,) = run.stressed["sites"]["device"]["language_models"]
    assert model["writing_rate"]["high"] == pytest.approx(1.15 * model["writing_rate"]["value"], rel=0.02)
    assert run.stressed["sites"]["device"]["achieved_slowdown"] is None
    assert "unpaced_caller" in [note["kind"] for note in run.result["notes"]]
