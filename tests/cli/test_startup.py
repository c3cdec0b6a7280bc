"""Each process imports only what its job needs. benchmarks/startup.py has the times."""

import subprocess
import sys

import pytest

from tests.support.runs import REPOSITORY

LOAD = {"locust", "gevent"}  # These patch whatever imports them.
KERNEL = {"pyroute2", "toxiproxy", "dnslib"}  # pyroute2 is installed only on Linux.
ENGINE = {"docker", "requests"}
SCORING = {"numpy", "jinja2", "testbed.scoring"}
EXTRAS = {
    "scipy",
    "PIL",
    "soundfile",
    "weasyprint",
    "distributed",
    "jiwer",
    "sacrebleu",
    "aiohttp",
    "cryptography",
}
ALL = LOAD | KERNEL | ENGINE | SCORING | EXTRAS | {"pydantic", "yaml", "rich"}
SCENARIO = str(REPOSITORY / "tests/fixtures/format-1/scenario.yaml")
HELPERS = ["runtime.enter", "network.packet_engine", "hardware.pacing.__main__", "hardware.other_work"]
HELPERS += ["proxies.relay", "proxies.http_proxy"]


def command_line(*arguments, code=0):
    return f"from testbed.cli import execute; assert execute({list(arguments)}) == {code}"


UNWANTED = {
    "--help": (command_line("--help"), ALL),
    "check": (command_line("check", SCENARIO), ALL - {"pydantic", "yaml", "rich"}),
    # It is refused for its --out, once all is imported and the scenario is read.
    "run": (command_line("run", SCENARIO, "--out", SCENARIO, code=2), LOAD | KERNEL | EXTRAS),
    "api": ("import testbed.api", LOAD | KERNEL | EXTRAS | {"typer"}),
    "pytest": ("import testbed.pytest_plugin", ALL),
    "rig": ("import testbed.rig.__main__", LOAD | SCORING | EXTRAS | {"rich", "typer"}),
    "rig's helpers": ("; ".join(f"import testbed.rig.{name}" for name in HELPERS), ALL),
    "load generators": ("import testbed.drivers.fork_server", SCORING | EXTRAS | {"docker", "pyroute2"}),
}


@pytest.mark.parametrize("process", UNWANTED)
def test_a_process_imports_only_what_it_needs(process):
    code, unwanted = UNWANTED[process]
    script = f"{code}; import sys; print(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert unwanted & set(done.stdout.splitlines()[-1].split()) == set()
