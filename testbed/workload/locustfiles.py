"""Tries a user's locustfile before anything starts, in a child, since Locust patches whatever imports it."""

import subprocess
import sys
from functools import cache

from testbed.errors import InputError

_IMPORT_DEADLINE = 60


@cache
def check_locustfile(path: str, host: str | None) -> None:
    command = [sys.executable, "-P", "-m", "testbed.drivers.closed_loop", path, host or ""]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_IMPORT_DEADLINE
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{path}: importing it took over {_IMPORT_DEADLINE} s") from error
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise InputError(f"{path}: {''.join(last) or 'it exits when imported'}")
