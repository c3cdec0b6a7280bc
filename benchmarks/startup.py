"""Set-up and teardown of nginx, a Python app and Redis, beside Compose's `up --wait` and `down`.

Needs a current Compose, as `docker compose` or `docker-compose`. Images are built before the timing.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.compose import current_compose
from tests.support.stack import write_stack

ROUNDS, TARGET, DEADLINE = 3, 2.0, 180
SCENARIO = """
compose: docker-compose.yml
load: {url: "http://web/", rate: 10/s, arrivals: even}
duration: 200ms
reference: false
"""
# The progress lines that end the set-up, begin the teardown and end it.
MARKS = (r"\bload$", r"\bstopping$", r"2/2 requests: 2 ok$")


def timed(folder: Path, *command: str) -> float:
    began = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=DEADLINE)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)}: {done.stderr}")
    return time.monotonic() - began


def with_compose(folder: Path, compose: list[str]) -> tuple[float, float]:
    try:
        up = timed(folder, *compose, "up", "--wait", "--no-build")
    finally:
        down = timed(folder, *compose, "down", "--volumes")
    return up, down


def with_testbed(folder: Path) -> tuple[float, float]:
    """From the command's start, so Python's start, the check of the build and Locust's start all count."""
    command = [sys.executable, "-u", "-m", "testbed", "run", "scenario.yaml"]
    began = time.monotonic()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        deadline = threading.Timer(DEADLINE, run.terminate)
        deadline.start()
        lines = [(time.monotonic(), line) for line in run.stdout or ()]
        deadline.cancel()
    times = [[at for at, line in lines if re.search(mark, line)] for mark in MARKS]
    if not all(times):
        sys.exit("".join(line for _, line in lines))
    loaded, stopping, stopped = (found[-1] for found in times)
    return loaded - began, stopped - stopping


def main() -> bool:
    if current_compose() is None:
        sys.exit("needs Docker Compose 2.24 or later on the PATH")
    project = f"testbed-startup-{os.getpid()}"
    compose = [*current_compose(), f"--project-name={project}"]
    with tempfile.TemporaryDirectory() as name:
        folder = write_stack(Path(name)).parent
        (folder / "scenario.yaml").write_text(SCENARIO)
        timed(folder, "docker", "build", f"--tag={project}-app", "app")
        try:
            rounds = [(with_compose(folder, compose), with_testbed(folder)) for _ in range(ROUNDS)]
        finally:
            timed(folder, "docker", "image", "rm", "--no-prune", f"{project}-app")
    print(f"{f'median of {ROUNDS}':<14}{'set-up':>9}{'teardown':>10}{'both':>9}")
    totals = []
    for label, times in zip(("Compose", "testbed"), zip(*rounds, strict=True), strict=True):
        up, down = (statistics.median(part) for part in zip(*times, strict=True))
        totals.append(statistics.median(map(sum, times)))
        print(f"{label:<14}{up:>7.2f} s{down:>8.2f} s{totals[-1]:>7.2f} s")
    print(f"ratio {totals[1] / totals[0]:.2f}, target at most {TARGET:g}")
    return totals[1] <= TARGET * totals[0]


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
