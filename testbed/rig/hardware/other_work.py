"""Other work on a device, for `pressure`. As a program, it enters the site's cgroups and does that work."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from testbed.errors import RigError

_CYCLE = 0.1
_DEADLINE = 60
_ATTEMPTS = 3


def _start(folders: list[str], *order: object, keeping: tuple[int, ...] = ()) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *map(str, order), *folders],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        pass_fds=keeping,
    )


@contextmanager
def _ended_on_exit(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with process:
        try:
            yield process
        finally:
            process.kill()


def _says_ready(process: subprocess.Popen[bytes]) -> bool:
    assert process.stdout is not None
    return bool(select.select([process.stdout], [], [], _DEADLINE)[0] and process.stdout.readline())


@contextmanager
def busy_cores(folders: list[str], cpus: list[int], share: float) -> Iterator[None]:
    with ExitStack() as running:
        spinners = [running.enter_context(_ended_on_exit(_start(folders, "spin", c, share))) for c in cpus]
        if not all(map(_says_ready, spinners)):
            raise RigError("the work that was to keep the cores busy did not start")
        yield
        if any(spinner.poll() is not None for spinner in spinners):
            raise RigError("the work that kept the cores busy ended early")


@contextmanager
def memory_taken(folders: list[str], size: int) -> Iterator[None]:
    """The memory is a file that no process maps, so the OOM killer has no holder to end."""
    with open(os.memfd_create("pressure"), "rb") as file:
        for _ in range(_ATTEMPTS):
            filler = _start(folders, "fill", file.fileno(), size, keeping=(file.fileno(),))
            with _ended_on_exit(filler):
                if _says_ready(filler):
                    break
        else:
            raise RigError("the site would not give up that much memory")
        yield


def _enter(folders: list[str]) -> None:
    for folder in folders:
        with open(f"{folder}/cgroup.procs", "w") as file:
            file.write("0")
    os.setpriority(os.PRIO_PROCESS, 0, 0)


def _spin(cpu: int, share: float) -> None:
    os.sched_setaffinity(0, {cpu})
    print(flush=True)
    while True:
        # By the clock, so that every core is busy at the same moments.
        if (phase := time.monotonic() % _CYCLE) >= share * _CYCLE:
            time.sleep(_CYCLE - phase)


def _fill(descriptor: int, size: int) -> None:
    os.posix_fallocate(descriptor, 0, size)
    print(flush=True)


if __name__ == "__main__":
    work, first, second, *cgroups = sys.argv[1:]
    _enter(cgroups)
    _spin(int(first), float(second)) if work == "spin" else _fill(int(first), int(second))
