"""The rig's process. It reads a job on stdin and writes events on stdout; when stdin closes, it tears down.

`python -m testbed.rig ACTION RUN_ID`. The actions `play`, `hold` and `prepare` take a job. `clean`, `doctor`
and `emulate` write one JSON line.
"""

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path

from testbed.errors import RigError
from testbed.rig.checks import check_host
from testbed.rig.control import Control, Interrupted
from testbed.rig.engine import ENGINE_ERRORS, connect, explain
from testbed.rig.hardware.qemu import enable_emulation
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.lifecycle import JOBS, carry_out
from testbed.rig.owner import is_dead, tag_of
from testbed.wire.job import Job
from testbed.wire.transfer import unpack


def _work(action: str, tag: str) -> None:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return
    job = Job.model_validate_json(line)
    if job.is_remote:
        os.makedirs(job.folder, exist_ok=True)  # Where a builtin service starts.
    control = Control(sys.stdout.buffer)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: control.stop(Interrupted()))

    def take_orders() -> None:
        for order in sys.stdin.buffer:
            control.orders.put(order)
        control.stop(Interrupted())

    control.spawn(take_orders)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    with suppress(PermissionError):
        os.nice(-5)
    # Where the kernel shares the cores out by session, a priority counts only within the rig's own.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text("-20")
    carry_out(action, control, job, tag)


def _clean() -> dict[str, object]:
    try:
        api = connect()
    except RigError:
        api = None  # With no engine there are still cgroups and folders to remove.
    try:
        return {"removed": remove_leftovers(api, is_dead)}
    except ENGINE_ERRORS as error:
        return {"error": explain(error)}
    except (RigError, OSError) as error:
        return {"error": str(error)}


def _emulate(tag: str) -> None:
    """Lets the engine run ARM programs until stdin closes, so that it can build ARM images."""
    try:
        (scratch_root() / tag).mkdir(mode=0o700)
        for arch in json.loads(sys.stdin.buffer.readline() or "[]"):
            enable_emulation(arch, tag, scratch_root() / tag)
        print("{}", flush=True)
        sys.stdin.buffer.read()
    except (RigError, OSError) as error:
        print(json.dumps({"error": str(error)}), flush=True)
    finally:
        remove_leftovers(None, lambda found: found == tag)


if __name__ == "__main__":
    action, own_tag = sys.argv[1], tag_of(sys.argv[2], os.getpid())
    unpack(sys.stdin.buffer)
    if action in JOBS:
        _work(action, own_tag)
    elif action == "emulate":
        _emulate(own_tag)
    else:
        print(json.dumps(_clean() if action == "clean" else check_host(own_tag)), flush=True)
    os._exit(0)  # Threads that wait on the engine must not hold the process open.
