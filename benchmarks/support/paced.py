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
from testbed.wire.pacer import Modelled, SiteToPace


@dataclass(frozen=True)
class Paced:
    group: Cgroup
    pacer: psutil.Process


@contextmanager
def paced(
    slowdown: float, cores: int, *, as_slice: bool = False, model: Modelled | None = None
) -> Iterator[Paced]:
    # A run's clean-up spares what a live process owns, and knows that by the id among its arguments.
    run_id = new_run_id()
    command = [sys.executable, "-m", "testbed.rig.hardware.pacing", run_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pacer:
        assert pacer.stdin and pacer.stdout
        tag = tag_of(run_id, pacer.pid)
        try:
            site, cpus = Cgroup.top(f"{tag}_s0", as_slice=as_slice), sorted(os.sched_getaffinity(0))[:cores]
            site.create()
            Limits(site, None, cpus).apply()
            group = site.child("v0")
            group.create()
            setup = SiteToPace(
                path=site.path,
                unified=site.unified,
                cpus=cpus,
                cores=cores,
                services={"service": {"path": group.path, "work": None}},
                other_work=None,
                slowdown=slowdown,
                model=model,
                slowed=True,
            )
            print(json.dumps({"sites": {"site": setup}}), file=pacer.stdin, flush=True)
            pacer.stdout.readline()
            yield Paced(group, psutil.Process(pacer.pid))
        finally:
            pacer.kill()
            remove_leftovers(None, made_by(tag))
