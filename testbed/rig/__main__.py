"""The rig's process: `python -m testbed.rig RUN_ID`.

It reads orders on stdin, and writes answers and events on stdout. When stdin closes, it tears down.
"""

import os
import resource
import signal
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

from testbed.rig.owner import tag_of
from testbed.rig.server import Server
from testbed.syscalls import CLONE_NEWNS, setns
from testbed.wire.transfer import UsersFiles, unpack


def _join(files: UsersFiles) -> None:
    """A mount that is made in a container is not seen by the engine, so this leaves the container's.

    Where that is refused, the rig has the folders that were lent to it, and copies in place of mounting.
    """
    with suppress(OSError), open(f"/proc/{files.pid}/ns/mnt") as namespace:
        if os.fstat(namespace.fileno()).st_ino == files.mount_namespace:
            setns(namespace.fileno(), CLONE_NEWNS)
            os.environ["DOCKER_HOST"] = f"unix://{files.engine_socket}"


def _take_priority() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    with suppress(PermissionError):
        os.nice(-5)
    # Where the kernel shares the cores out by session, a priority counts only within the rig's own.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text("-20")


if __name__ == "__main__":
    opening = unpack(sys.stdin.buffer)
    if opening.users_files is not None:
        _join(opening.users_files)  # Only a process with one thread may.
    _take_priority()
    with closing(Server(tag_of(sys.argv[1], os.getpid()), sys.stdout.buffer)) as server:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: server.interrupt())
        threading.Thread(target=server.take_orders, args=[sys.stdin.buffer], daemon=True).start()
        server.serve()
    os._exit(0)  # Threads that wait on the engine must not hold the process open.
