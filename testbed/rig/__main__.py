"""The rig's process. It reads a job on stdin and writes events on stdout; when stdin closes, it tears down.

`python -m testbed.rig play RUN_ID` plays a condition. `clean`, `doctor` and `emulate` write one JSON line.
"""

import json
import os
import resource
import signal
import sys
from contextlib import suppress

from testbed.errors import RigError
from testbed.rig.checks import check_host
from testbed.rig.control import Control, Interrupted
from testbed.rig.engine import ENGINE_ERRORS, connect, explain
from testbed.rig.hardware.qemu import enable_emulation
from testbed.rig.job import Job
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.owner import is_live, tag_of
from testbed.rig.play import play


def _play(run_id: str) -> None:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return
    job = Job.model_validate_json(line)
    control = Control(sys.stdout.buffer)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: control.stop(Interrupted()))

    def await_close() -> None:
        while os.read(0, 4096):
            pass
        control.stop(Interrupted())

    control.spawn(await_close)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    with suppress(PermissionError):
        os.nice(-5)
    play(control, job, tag_of(run_id, os.getpid()))


def _clean() -> dict[str, object]:
    try:
        api = connect()
    except RigError:
        api = None  # With no engine there are still cgroups and folders to remove.
    try:
        return {"removed": remove_leftovers(api, lambda tag: not is_live(tag))}
    except ENGINE_ERRORS as error:
        return {"error": explain(error)}
    except (RigError, OSError) as error:
        return {"error": str(error)}


def _emulate(tag: str) -> None:
    """Lets the engine run ARM programs until stdin closes, so that it can build ARM images."""
    try:
        (scratch_root() / tag).mkdir(mode=0o700)
        for arch in json.loads(sys.stdin.readline() or "[]"):
            enable_emulation(arch, tag, scratch_root() / tag)
        print("{}", flush=True)
        sys.stdin.read()
    except (RigError, OSError) as error:
        print(json.dumps({"error": str(error)}), flush=True)
    finally:
        remove_leftovers(None, lambda found: found == tag)


if __name__ == "__main__":
    action, run = sys.argv[1:]
    if action == "play":
        _play(run)
    elif action == "emulate":
        _emulate(tag_of(run, os.getpid()))
    else:
        print(json.dumps(_clean() if action == "clean" else check_host(tag_of(run, os.getpid()))), flush=True)
    os._exit(0)  # Threads that wait on the engine must not hold the process open.
