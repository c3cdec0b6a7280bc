"""The rig's memory over a long run: 20 services on 5 sites, 50 requests a second, and a fault every minute.

It takes 20 minutes, or as many as its argument says.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.host import Background
from tests.support.runs import contained, write_scenario

SITES = ["device", "cloud", "district", "region", "lab"]
MOST_GROWTH = 1.05


def scenario(minutes):
    services = {f"s{n}": contained("answers.py", site=SITES[n % 5], ready={"port": 8000}) for n in range(18)}
    services["app"] = contained("planted.py", "closes")
    services["llm"] = contained("answers.py", site="cloud", ready={"port": 8000})
    kinds = [
        {"fault": "outage"},
        {"fault": "http", "service": "llm", "status": 503},
        {"fault": "kill", "service": "llm"},
        {"fault": "dns", "mode": "servfail"},
    ]
    return {
        "sites": {site: {} for site in SITES} | {"device": {"hardware": {"memory": "1GB"}}},
        "links": {"uplink": {"rtt": "50ms"}}
        | {site: {"between": ["cloud", site], "rtt": "20ms"} for site in SITES[2:]},
        "services": services,
        "load": [
            {"name": "main", "url": "http://app:8000/", "rate": "46/s", "deadline": "5s"},
            *({"name": f"to-{n}", "url": f"http://s{n}:8000/", "rate": "1/s"} for n in range(1, 5)),
        ],
        "duration": f"{minutes}m",
        "timeline": [{"at": f"{60 * n + 20}s", "for": "10s"} | kinds[n % 4] for n in range(minutes)],
    }


def memory(command):
    """Of the command, the rig and its helpers. The services are the engine's children."""
    total = 0
    for process in [command, *command.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 2**20


def main():
    minutes = int(sys.argv[1]) if sys.argv[1:] else 20
    with tempfile.TemporaryDirectory() as name:
        folder, samples = Path(name), []
        with Background(write_scenario(folder, scenario(minutes)), folder / "run") as run:
            run.await_record('"request"')
            command, end = psutil.Process(run.process.pid), time.monotonic() + minutes * 60 - 5
            while time.monotonic() < end and run.process.poll() is None:
                samples.append(memory(command))
                time.sleep(2)
            run.process.wait(600)
        stressed = json.loads((run.folder / "result.json").read_text())["conditions"]["stressed"]
    part = len(samples) // 4
    quarters = [statistics.median(samples[n * part : (n + 1) * part]) for n in range(4)]
    print(f"{stressed['status']}: {stressed['requests']} requests, {stressed['outcomes']}")
    print("MB in each quarter of the run:", ", ".join(f"{size:.1f}" for size in quarters))
    print(f"last over second: {quarters[3] / quarters[1]:.3f} (target {MOST_GROWTH})")
    return stressed["status"] != "complete" or quarters[3] > MOST_GROWTH * quarters[1]


if __name__ == "__main__":
    sys.exit(main())
