import os
import subprocess
import sys
import time
from contextlib import ExitStack

from testbed.rig.hardware.waiting import Waiting
from tests.support.host import wait_until


def test_time_behind_other_work_counts_unless_the_site_was_busy_itself(tmp_path, monkeypatch):
    class Group:
        unified = True

        def folder(self, _):
            return tmp_path

    with ExitStack() as stack:
        for _ in range(2):  # On one core, so that each waits for the other.
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
            os.sched_setaffinity(spinner.pid, {min(os.sched_getaffinity(0))})
        (tmp_path / "cgroup.threads").write_text(f"{spinner.pid}\n")
        monkeypatch.setattr("testbed.rig.hardware.waiting.cpu_seconds", lambda _: 0)
        idle = Waiting(Group(), time.monotonic())
        assert wait_until(lambda: idle.total(time.monotonic()) > 0.1)
        monkeypatch.setattr("testbed.rig.hardware.waiting.cpu_seconds", lambda _: 9)
        assert Waiting(Group(), 0).total(10) == 0
