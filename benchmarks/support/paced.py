"""A cgroup under the real pacer, without the rest of a run."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.limits import Limits
from testbed.rig.leftovers import remove_leftovers
from testbed.rig.owner import made_by, new_run_id, tag_of


@dataclass(frozen=True)
class Paced:
    group: Cgroup
    pacer: psutil.Process


@contextmanager
def paced(slowdown: float, cores: int, *, as_slice: bool = False) -> Iterator[Paced]:
    # A run's clean-up spares what a live process owns, and knows that by the id among its arguments.
    run_id = new_run_id()
    command = [sys.executable, "-m", "testbed.rig.hardware.pacer", run_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pacer:
        assert pacer.stdin and pacer.stdout
        tag = tag_of(run_id, pacer.pid)
        try:
            group, cpus = Cgroup.top(f"{tag}_s0", as_slice=as_slice), sorted(os.sched_getaffinity(0))[:cores]
            group.create()
            Limits(group, None, cpus).apply()
            site = {"path": group.path, "unified": group.unified, "cpus": cpus, "slowdown": slowdown}
            print(json.dumps({"sites": {"site": site | {"slowed": True}}}), file=pacer.stdin, flush=True)
            pacer.stdout.readline()
            yield Paced(group, psutil.Process(pacer.pid))
        finally:
            pacer.kill()
            remove_leftovers(None, made_by(tag))
