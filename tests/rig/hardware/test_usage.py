"""Readings of a real cgroup, taken while a process below it is busy."""

import os
import select
import subprocess
import sys
import time

import pytest

from testbed.rig.hardware.cgroups import Cgroup, remove_tree
from testbed.rig.hardware.usage import UsageMeter
from tests.support.runs import needs_root

MB = 2**20
# For each line: holds 4 MB more, takes and frees much else, and answers.
GROWING = """
import mmap, sys
held = []
for _ in sys.stdin:
    held.append(b"x" * 4 * 2**20)
    for _ in range(50):
        mmap.mmap(-1, 2**19, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
    print(flush=True)
"""


@pytest.fixture
def site():
    group = Cgroup.top(f"usage_test_{os.getpid()}", as_slice=False)
    group.create()
    yield group
    for folder in group.folders():
        remove_tree(folder)


@needs_root
def test_a_sites_memory_is_never_more_than_a_sample_behind_its_service(site):
    service = site.child("service")
    service.create()
    meter, deadline = UsageMeter(site, None), time.monotonic() + 120
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", GROWING], **pipes) as process:
        (service.folder("memory") / "cgroup.procs").write_text(str(process.pid))
        for earlier_steps in range(40):
            process.stdin.write(b"\n")
            while not select.select([process.stdout], [], [], 0.001)[0]:
                assert time.monotonic() < deadline
                meter.memory()
            assert process.stdout.readline() == b"\n"
            assert meter.memory()["memory_anon"] >= earlier_steps * 4 * MB
