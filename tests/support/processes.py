"""Commands that run in the background of a test, and the rigs that they start."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil


@contextmanager
def started(*arguments, log):
    with log.open("w") as file:
        process = subprocess.Popen(list(map(str, arguments)), stdout=file, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def rigs_of(process):
    with suppress(psutil.Error):
        below = psutil.Process(process.pid).children(recursive=True)
        return [child for child in below if "testbed.rig" in child.cmdline()]
    return []


def have_ended(processes):
    with suppress(psutil.NoSuchProcess):
        return all(
            not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in processes
        )


@contextmanager
def dask_cluster(folder):
    """Its address, and its two workers."""
    contact = folder / "scheduler.json"
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def dask(name, kind, *arguments):
            line = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *on_loopback, *arguments]
            return stack.enter_context(started(*line, log=folder / name))

        dask("scheduler", "scheduler", "--port", 0, "--scheduler-file", contact)
        until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [dask(name, "worker", address, "--no-nanny", "--local-directory", folder) for name in "ab"]
        until(lambda: all("Registered to" in (folder / name).read_text() for name in "ab"))
        yield address, workers
