"""System calls that Python 3.11 lacks. Imports only the standard library: `runtime/enter.py` needs that."""

import ctypes
import os
import signal
from functools import cache
from typing import Any

CLONE_NEWNS = 0x00020000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_SLAVE = 0x80000
# For `Popen`: the terminal's Ctrl-C does not reach such a child. The flag is CREATE_NEW_PROCESS_GROUP.
OWN_SESSION: dict[str, Any] = {"creationflags": 0x200} if os.name == "nt" else {"start_new_session": True}
_MNT_DETACH = 2
_PR_SET_PDEATHSIG = 1


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc(), name)(*arguments) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")


def unshare(flags: int) -> None:
    _call("unshare", flags)


def setns(descriptor: int, kind: int) -> None:
    _call("setns", descriptor, kind)


def die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call(
        "mount",
        os.fsencode(source),
        os.fsencode(target),
        kind.encode(),
        ctypes.c_ulong(flags),
        options.encode(),
    )


def sync_file_system(descriptor: int) -> None:
    _call("syncfs", descriptor)


def unmount(target: str, *, lazily: bool = True) -> None:
    _call("umount2", os.fsencode(target), _MNT_DETACH if lazily else 0)
