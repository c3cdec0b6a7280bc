"""How late a fault lands on 199 copies of a site. Needs root; `toxic` needs Toxiproxy, and `tc` netem.

Arguments choose among the faults, and COPIES=40 sets another count. Lateness runs to the history's record
of the fault, which follows the last copy's change and its read-back.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.runs import play

COPIES = int(os.environ.get("COPIES", "199"))
STARTS, LENGTH, MOST_LATE = (1.1, 4.2, 7.3), 1.5, 0.5
FAULTS = {
    "outage": {"fault": "outage"},
    "mtu": {"fault": "link", "mtu": 1280},
    "tc": {"fault": "outage"},
    "http": {"fault": "http", "service": "app", "status": 503},
    "toxic": {"fault": "toxic", "service": "app", "type": "latency", "attributes": {"latency": 100}},
    "dns": {"fault": "dns"},
    "kill": {"fault": "kill", "service": "idle"},
    "pause": {"fault": "pause", "service": "idle"},
    "power_cut": {"fault": "power_cut"},
    "memory": {"fault": "pressure", "memory": "1MB"},
    "cpu": {"fault": "pressure", "cpu": "1%"},
    "slowdown": {"fault": "pressure", "slowdown": 2},
}
ON_DEVICES = ("kill", "pause", "power_cut", "pressure")


def lateness(name):
    """Of each start and end."""
    timeline = [FAULTS[name] | {"at": f"{at}s", "for": f"{LENGTH}s"} for at in STARTS]
    server = {"command": [sys.executable, "-S", "-m", "http.server", "8000"]}
    scenario = {
        "sites": {"device": {"count": COPIES}},
        "links": {"uplink": {"rtt": "20ms", "engine": "tc" if name == "tc" else "packet"}},
        "services": {"app": server | {"site": "device" if name in ("http", "toxic") else "cloud"}},
        "load": {"url": "http://app:8000/", "rate": "0.2/s", "deadline": "1s"},
        "duration": "10s",
        "timeline": timeline,
    }
    if FAULTS[name]["fault"] in ON_DEVICES:
        scenario["services"]["idle"] = {"command": "sleep 1000"}
        scenario["sites"]["device"]["hardware"] = {"memory": "256MB", "cores": 1}
    with tempfile.TemporaryDirectory() as folder:
        run = play(Path(folder), scenario, seconds=1800)
        edges = (
            sorted(e["t"] for e in run.events("fault") if e["event"] != "failed")
            if run.folder.exists()
            else []
        )
        if len(edges) != 2 * len(STARTS):
            sys.exit(run.output)
        zero = run.events("timeline")[0]["t"]
    planned = sorted(at + offset for at in STARTS for offset in (0, LENGTH))
    return [t - zero - at for t, at in zip(edges, planned, strict=True)]


def main():
    print(f"{f'{COPIES} copies':12}{'median':>10}{'worst':>10}")
    worst = 0
    for name in sys.argv[1:] or ["outage", "mtu", "http"]:
        late = lateness(name)
        worst = max(worst, *late)
        print(f"{name:12}{median(late) * 1000:7.0f} ms{max(late) * 1000:7.0f} ms", flush=True)
    return worst > MOST_LATE


if __name__ == "__main__":
    sys.exit(main())
