"""What runs may have left on this host."""

import json
import subprocess
import time
from pathlib import Path

import psutil

from testbed.rig.files.mount_table import mount_table
from testbed.rig.hardware.cgroups import hierarchies
from testbed.rig.hardware.qemu import BINFMT
from testbed.rig.leftovers import scratch_root
from tests.support.runs import TESTBED, connect, why_no_docker


def wait_until(happened, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := happened()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def run_id_of(folder):
    return json.loads((folder / "manifest.json").read_text())["run_id"]


def traces_of(run_id):
    """Containers, volumes, cgroups, binfmt entries, folders, mounts and rig processes."""
    prefix = f"testbed_{run_id}_"
    found = [
        str(path) for place in (*hierarchies(), BINFMT, scratch_root()) for path in place.glob(f"{prefix}*")
    ]
    found += [f"mount {point}" for point in mount_table() if prefix in str(point)]
    found += [
        f"process {p.pid}" for p in psutil.process_iter(["cmdline"]) if run_id in (p.info["cmdline"] or [])
    ]
    if why_no_docker() is None:
        api = connect()
        labelled = api.containers(all=True) + (api.volumes()["Volumes"] or [])
        found += [str(x) for x in labelled if (x["Labels"] or {}).get("testbed.rig", "").startswith(prefix)]
    return found


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Background:
    """`testbed run`, left going."""

    def __init__(self, scenario, out, **options):
        self.folder = Path(out)
        self._output = self.folder.with_suffix(".txt")
        with self._output.open("w") as output:
            command = [*TESTBED, "run", str(scenario), "--out", str(out)]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait(30)

    @property
    def output(self):
        return self._output.read_text()

    def await_record(self, text):
        history = self.folder / "stressed/history.jsonl"

        def seen():
            assert self.process.poll() is None, self.output
            return history.exists() and text in history.read_text()

        wait_until(seen)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)
