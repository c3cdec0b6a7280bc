"""Plays a task in a process of its own, which stops when its input closes.

A Dask worker cannot stop a thread, and may be killed. Since this process holds the host's lock, the next run
cannot begin until this one has torn down.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from testbed.controller.session import Observer
from testbed.errors import ExitCode, InputError, RigError
from testbed.experiments.host_lock import LONGEST_WAIT
from testbed.experiments.sweep.task import Task, play
from testbed.syscalls import OWN_SESSION

_TEARDOWN_DEADLINE = 300
_OVERHEAD = 6 * 3600  # Builds, downloads and slow starts. Each has a tighter deadline inside the run.


def play_in_child(task: Task, out: Path, should_stop: Callable[[], bool]) -> None:
    """Leaves a scored run in `out`, unless it is stopped first."""
    conditions = task.spec.plan(task.cell).conditions.values()
    deadline = time.monotonic() + LONGEST_WAIT + _OVERHEAD + sum(c.warmup + c.duration for c in conditions)
    with tempfile.TemporaryFile() as errors:
        # In its own session, a Ctrl-C reaches it once, and through its input alone.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(out)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            **OWN_SESSION,
        )
        assert child.stdin is not None
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(task.model_dump_json().encode() + b"\n")
                child.stdin.flush()
                while child.poll() is None and not should_stop() and time.monotonic() < deadline:
                    time.sleep(0.1)
        finally:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_TEARDOWN_DEADLINE)
            child.kill()
            code = child.wait(10)
        errors.seek(0)
        message = errors.read().decode(errors="replace").strip()[-2000:]
    if code != 0 and not should_stop():
        kind = InputError if code == ExitCode.BAD_INPUT else RigError
        raise kind(message or f"the run ended with code {code}")


def _stop_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGINT)


def _main() -> ExitCode:
    # A shell starts its background jobs deaf to SIGINT, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        task = Task.model_validate_json(sys.stdin.readline())
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
        play(task, Path(sys.argv[1]), Observer())
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except (InputError, RigError) as error:
        print(error, file=sys.stderr)
        return ExitCode.BAD_INPUT if isinstance(error, InputError) else ExitCode.BROKEN
    return ExitCode.PASS


if __name__ == "__main__":
    sys.exit(_main())
