"""Runs disturb each other, so those of sweeps and repeats take turns on a host. A plain run does not wait."""

import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from testbed.errors import RigError

LONGEST_WAIT = 12 * 3600
# Not TMPDIR, which differs between users and between Dask workers.
_LOCK = Path("/tmp" if os.name == "posix" else tempfile.gettempdir(), "testbed-turn.lock")


@contextmanager
def host_lock(say: Callable[[str], None], party: str | None = None) -> Iterator[None]:
    """Those of one party share a turn. Each locks a file, which is freed however its holder ends."""
    door, own = FileLock(_LOCK, mode=0o666), f"{_LOCK.name}.{party or secrets.token_hex(4)}."
    seat = FileLock(_LOCK.with_name(own + secrets.token_hex(4)), mode=0o666)
    began, has_said = time.monotonic(), False
    try:
        # Who waits holds the door, so that a party cannot keep its turn for ever.
        while not ((door.is_locked or _takes(door)) and _others_have_left(own)):
            if (waited := time.monotonic() - began) > LONGEST_WAIT:
                raise RigError(f"other runs have held {_LOCK} for {LONGEST_WAIT // 3600} hours")
            if not has_said and (door.is_locked or waited > 1):
                say("Waiting for a run of another sweep or repeat on this host to end")
                has_said = True
            time.sleep(0.05)
        seat.acquire(timeout=1)
    finally:
        door.release()
    try:
        yield
    finally:
        _give_up(seat)


def _takes(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(timeout=0)
    return lock.is_locked


def _others_have_left(own: str) -> bool:
    for path in _LOCK.parent.glob(f"{_LOCK.name}.*"):
        if not path.name.startswith(own):
            if not _takes(seat := FileLock(path, mode=0o666)):
                return False
            _give_up(seat)
    return True


def _give_up(seat: FileLock) -> None:
    seat.release()
    with suppress(OSError):  # It is another user's, or is gone.
        os.unlink(seat.lock_file)
