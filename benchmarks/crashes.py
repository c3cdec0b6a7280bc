"""Kills the command, the rig or both at 50 seeded moments, and looks for what is left after `clean`."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import psutil
from pyroute2 import IPRoute

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.host import Background, is_running, traces_of, wait_until
from tests.support.runs import command, contained, local, write_scenario

RUNS = 50
SCENARIO = {
    "profile": "3G",
    "sites": {"device": {"hardware": {"memory": "300MB", "slowdown": 2}}},
    "services": {
        "app": contained("answers.py", volumes=["data:/data", ".:/app"]),
        "llm": contained("answers.py", site="cloud", ready={"port": 8000}),
        "helper": local("answers.py"),
    },
    "load": {"url": "http://app:8000/", "rate": "10/s", "deadline": "1s"},
    "duration": "2s",
    "reference": {"duration": "1s"},  # Which is played on overlay mounts.
    "timeline": [
        {"at": "0s", "for": "1.5s", "fault": "pause", "service": "llm"},
        {"at": "0.2s", "for": "1s", "fault": "http", "service": "llm", "status": 500},
        {"at": "0.5s", "for": "1s", "fault": "power_cut"},
    ],
}


def host_state():
    with IPRoute() as route:
        links = sorted(link.get("ifname") for link in route.link("dump"))
        routes = sorted(str((r.get("dst"), r.get("oif"), r.get("table"))) for r in route.route("dump"))
        rules = sorted(str(rule.get("priority")) for rule in route.rule("dump"))
    listings = [
        words for words in (["iptables", "-S"], ["iptables", "-S", "-t", "nat"]) if shutil.which(words[0])
    ]
    firewall = [
        subprocess.run(words, capture_output=True, text=True, timeout=30).stdout for words in listings
    ]
    loops = sorted(map(str, Path("/sys/block").glob("loop*/loop")))
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if "testbed_" in line]
    return {"links": links, "routes": routes, "rules": rules, "firewall": firewall, "disks": loops + mounts}


def crash(path, out, delay, victims):
    """Gives the run's id, if it had come far enough to have one, and the processes that it had."""
    with Background(path, out) as run:
        wait_until(lambda: run.descendants())
        time.sleep(delay)
        helpers = run.descendants() if run.process.poll() is None else []
        rigs = []
        for process in helpers:
            with suppress(psutil.Error):
                rigs += [process] * ("testbed.rig" in process.cmdline())
        if victims != "rig":
            run.process.kill()
        for rig in rigs if victims != "command" else []:
            with suppress(psutil.Error):
                rig.kill()
        run.process.wait(120)
    wait_until(lambda: not any(map(is_running, rigs)))
    return json.loads((out / "manifest.json").read_text())["run_id"], helpers


def main():
    random, before, left = Random(0), host_state(), 0
    with tempfile.TemporaryDirectory() as name:
        path = write_scenario(Path(name), SCENARIO)
        with Background(path, Path(name, "whole")) as whole:
            wait_until(whole.descendants)
            began = time.monotonic()
            whole.process.wait(120)
        span = time.monotonic() - began
        for number in range(RUNS):
            delay, victims = random.uniform(0, span), ("command", "rig", "both")[number % 3]
            run_id, helpers = crash(path, Path(name, str(number)), delay, victims)
            cleaning = command("clean")
            with suppress(AssertionError):
                wait_until(lambda helpers=helpers: not any(map(is_running, helpers)), 10)
            if found := traces_of(run_id) + [str(p) for p in helpers if is_running(p)]:
                left += 1
                print(f"killing the {victims} at {delay:.2f} s left {found}; clean said {cleaning.stdout}")
    changed = [key for key, value in host_state().items() if value != before[key]]
    print(f"{RUNS} runs of {span:.1f} s: {left} left something; changed on the host: {changed or 'nothing'}")
    return bool(left or changed)


if __name__ == "__main__":
    sys.exit(main())
