"""Runs disturb each other, so those of sweeps and repeats take turns on a host. A plain run does not wait."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from testbed.errors import RigError

LONGEST_WAIT = 12 * 3600
# Not TMPDIR, which differs between users and between Dask workers.
_LOCK = Path("/tmp" if os.name == "posix" else tempfile.gettempdir(), "testbed-turn.lock")


@contextmanager
def host_lock(say: Callable[[str], None]) -> Iterator[None]:
    """The system frees the lock when its holder ends, however it ends."""
    lock = FileLock(_LOCK, mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("Waiting for a run of another sweep or repeat on this host to end")
        try:
            lock.acquire(timeout=LONGEST_WAIT)
        except Timeout as error:
            raise RigError(f"other runs have held {_LOCK} for {LONGEST_WAIT // 3600} hours") from error
    try:
        yield
    finally:
        lock.release()
