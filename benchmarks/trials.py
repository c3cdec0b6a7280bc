"""What it costs to get from one trial to the next, and whether the hundredth trial is like the first.

Local processes are held to a second, apart from the lead-in in which a trial with faults records the calls
that services make by themselves. Containers are timed beside Compose's `down` and `up --wait`, which
needs a current Compose, as `docker compose` or `docker-compose`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from testbed.controller.preparation import Preparation
from testbed.controller.recorder import Recorder
from testbed.history.folder import RunFolder
from testbed.plan import STRESSED
from testbed.scenario.resolve import load_plan
from tests.support.compose import current_compose
from tests.support.runs import local, write_scenario
from tests.support.stack import write_stack

MOST_SECONDS, MOST_OF_COMPOSE, MOST_GROWTH = 1.0, 0.5, 1.05
PROCESSES = {
    "profile": "4G",
    "sites": {"device": {"hardware": {"memory": "300MB"}}},
    "services": {
        "app": local("planted.py", "mended"),
        "cache": local("remembers.py", "notes", ready={"port": 8000}),
        "llm": local("answers.py", site="cloud", ready={"port": 8000}),
    },
    "links": {"uplink": {"rtt": "20ms", "jitter": "0ms", "loss": "0%"}},
    "load": {"url": "http://app:8000/", "rate": "4/s", "arrivals": "even"},
    "duration": "1s",
    "timeline": [{"at": "0.4s", "fault": "http", "service": "llm", "status": 503}],
}
CONTAINERS = {
    "compose": "docker-compose.yml",
    "load": {"url": "http://web/", "rate": "10/s", "arrivals": "even"},
    "duration": "200ms",
}


@dataclass
class Played:
    marks: dict[str, float] = field(default_factory=dict)  # When each phase, or kind of event, was heard.
    replies: list[tuple[int, str]] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    memory: int = 0
    descriptors: int = 0

    def hear(self, event: dict) -> None:
        if event["type"] == "request":
            self.replies.append((event.get("status"), event.get("body")))
        elif event["type"] == "log":
            self.logs.append(event["line"])
        elif event["type"] == "service" and event["event"] == "started":
            self.marks.setdefault("first started", time.monotonic())
        elif event["type"] == "service" and event["event"] == "ready":
            self.marks["last ready"] = time.monotonic()
        elif event["type"] == "timeline":
            self.marks["lead-in"] = time.monotonic()
        elif event["type"] == "phase":
            self.marks[event["phase"]] = time.monotonic()

    @property
    def outcome(self) -> tuple[list, list]:
        return sorted(self.replies), sorted(self.logs)


def trials(folder: Path, scenario: dict, count: int) -> Iterator[Played]:
    with Preparation(load_plan(write_scenario(folder, scenario)), lambda message: None) as preparation:
        ready = preparation.conditions()[STRESSED]
        for _ in range(count):
            with tempfile.TemporaryDirectory() as out:
                played = Played()
                recorder = Recorder(preparation.rig, RunFolder(Path(out)), preparation.secrets)
                if (status := recorder.play(ready, played.hear).status) != "complete":
                    sys.exit(f"a trial ended as {status}")
            rig = psutil.Process().children(recursive=True)
            played.memory = sum(process.memory_info().rss for process in rig)
            played.descriptors = sum(process.num_fds() for process in rig)
            yield played


def between(played: list[Played]) -> tuple[float, float]:
    """Medians, from one's end to the next's first request: all of it, and less the services' own start."""
    gaps = [(b.marks["load"] - a.marks["stopping"], b) for a, b in pairwise(played)]
    own = [gap - (b.marks["last ready"] - b.marks["first started"]) for gap, b in gaps]
    return statistics.median(gap for gap, _ in gaps), statistics.median(own)


def processes(folder: Path) -> bool:
    played = list(trials(folder, PROCESSES, 100))
    whole, own = between(played)
    alike = sum(each.outcome == played[0].outcome for each in played)
    settled, last = played[4], played[-1]
    print(f"three processes: {whole:.2f} s between trials, {own:.2f} s of it the testbed's own")
    lead_in = statistics.median(each.marks["load"] - each.marks["lead-in"] for each in played)
    print(f"{lead_in:.2f} s of that is the trial's quiet lead-in, which leaves {own - lead_in:.2f} s")
    print(f"{alike} of {len(played)} trials gave the first's {len(played[0].replies)} replies and its logs")
    print(
        f"the rig, from the fifth to the last: {settled.memory / 2**20:.0f} to {last.memory / 2**20:.0f} MB, "
        f"{settled.descriptors} to {last.descriptors} descriptors"
    )
    is_flat = last.memory <= settled.memory * MOST_GROWTH and last.descriptors <= settled.descriptors
    return own - lead_in <= MOST_SECONDS and last.outcome == played[0].outcome and is_flat


def containers(folder: Path, compose: list[str]) -> bool:
    def timed(*command: str) -> float:
        began = time.monotonic()
        subprocess.run(command, cwd=folder, capture_output=True, timeout=180, check=True)
        return time.monotonic() - began

    project = f"testbed-trials-{os.getpid()}"
    compose = [*compose, f"--project-name={project}"]
    up, down = (*compose, "up", "--wait", "--no-build"), (*compose, "down", "--volumes")
    write_stack(folder)
    timed("docker", "build", f"--tag={project}-app", "app")
    try:
        peer = statistics.median(timed(*up) + timed(*down) for _ in range(3))
    finally:
        timed(*down)
        timed("docker", "image", "rm", "--no-prune", f"{project}-app")
    whole, own = between(list(trials(folder, CONTAINERS, 6)))
    print(f"three containers: {whole:.2f} s between trials, {own:.2f} s of it the testbed's own")
    print(f"Compose: {peer:.2f} s; ratio {whole / peer:.2f}, or {own / peer:.2f} for the testbed's own")
    return own <= MOST_OF_COMPOSE * peer


if __name__ == "__main__":
    if (command := current_compose()) is None:
        sys.exit("needs Docker Compose 2.24 or later on the PATH")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        sys.exit(0 if all([containers(Path(first), command), processes(Path(second))]) else 1)
