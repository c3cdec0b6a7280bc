"""Ten runs of a model and a plain Python service on one Pi 4. Every other run has a busy neighbour.

It shows how far the predicted times differ, and whether the plain service is slowed as general code.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml
from support.networks import NETWORKS

from testbed import api

SERVER = Path(__file__).resolve().parent / "support" / "model_server.py"
RUNS, AGREEMENT, GENERAL_TOLERANCE = 10, 0.1, 0.2
MARKS = ("unsteady_host", "slower_host", "starved")
NEIGHBOUR = "import numpy\nwhile True: numpy.ones(2**23).sum()"  # It takes a core, and the caches.


def scenario(folder: Path) -> Path:
    (folder / "net.param").write_text(NETWORKS["GoogLeNet"]().as_ncnn())
    orders = {
        "model": {"loader": "ncnn_network", "files": ["net.param"], "threads": 1, "side": 224},
        "plain": {"loader": "plain_python", "files": [], "threads": 1, "side": 0},
    }
    keys = {
        "profile": "pi 4, 4 GB",
        "application": "vision",
        "services": {name: {"command": [sys.executable, str(SERVER)]} for name in orders},
        "setup": [{"url": f"http://{name}:8000/load", "json": order} for name, order in orders.items()],
        "load": [
            {"name": name, "url": f"http://{name}:8000/run", "json": {}, "rate": "2/s", "arrivals": "even"}
            for name in orders
        ],
        "duration": "8s",
        "reference": False,
    }
    (folder / "scenario.yaml").write_text(yaml.safe_dump(keys))
    return folder / "scenario.yaml"


def play(path: Path, out: Path, has_neighbour: bool) -> api.Result:
    with ExitStack() as running:
        if has_neighbour:
            running.callback(running.enter_context(subprocess.Popen([sys.executable, "-c", NEIGHBOUR])).kill)
        return api.run(path, out=out)


def requests_of(out: Path, load: str) -> list[dict]:
    events = map(json.loads, (out / "stressed" / "history.jsonl").read_text().splitlines())
    return [event for event in events if event["type"] == "request" and event["load"] == load]


def main(folder: Path) -> bool:
    path, unmarked, errors = scenario(folder), [], []
    print("neighbour  model, ms  plain, ms  plain slowed by  general factor  marked")
    for number in range(RUNS):
        result = play(path, out := folder / f"run-{number}", has_neighbour := bool(number % 2))
        model, plain = (requests_of(out, load) for load in ("model", "plain"))
        times = [1000 * statistics.median(each["latency"] for each in load) for load in (model, plain)]
        slowed = statistics.median(json.loads(each["body"])["slowdown"] for each in plain)
        general = result.conditions["stressed"].sites["device"].slowdown_range[0]
        marks = [remark.kind for remark in (*result.doubts, *result.notes) if remark.kind in MARKS]
        print(f"{has_neighbour!s:9}{times[0]:11.0f}{times[1]:11.0f}{slowed:17.2f}{general:16.2f} ", *marks)
        unmarked += [] if marks else [times]
        errors.append(abs(slowed / max(1, general) - 1))
    spreads = [max(times) / min(times) - 1 for times in zip(*unmarked, strict=True)]
    print(f"The {len(unmarked)} unmarked runs differ by", " and ".join(f"{each:.0%}" for each in spreads))
    print(f"The plain service is within {max(errors):.0%} of the general factor.")
    print(f"Target: {AGREEMENT:.0%}; {GENERAL_TOLERANCE:.0%}.")
    return max(spreads, default=0) <= AGREEMENT and max(errors) <= GENERAL_TOLERANCE


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else "Missed.")
