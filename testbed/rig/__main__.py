"""The rig's process: `python -m testbed.rig RUN_ID`.

It reads orders on stdin, and writes answers and events on stdout. When stdin closes, it tears down.
"""

import gc
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

from testbed.rig.load.workers import Workers
from testbed.rig.owner import tag_of
from testbed.rig.server import Server
from testbed.syscalls import CLONE_NEWNS, setns
from testbed.wire.orders import FORKING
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
    _favour_own_session()


def _favour_own_session() -> None:
    """Where the kernel shares the cores out by session, a priority counts only within the rig's own."""
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text("-20")


def _serve(workers: Workers | None = None) -> NoReturn:
    opening = unpack(sys.stdin.buffer)
    if opening.users_files is not None:
        _join(opening.users_files)  # Only a process with one thread may.
    _take_priority()
    with closing(Server(tag_of(sys.argv[1], os.getpid()), sys.stdout.buffer, workers)) as server:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: server.interrupt())
        threading.Thread(target=server.take_orders, args=[sys.stdin.buffer], daemon=True).start()
        server.serve()
    os._exit(0)  # Threads that wait on the engine must not hold the process open.


def _fork_rigs() -> None:
    """Each packet on stdin brings a rig's three streams and its lifeline. All share one fork server."""
    requests, workers = socket.socket(fileno=os.dup(0)), Workers()
    _favour_own_session()  # Which is that of the load generators.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    while given := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            requests.close()
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            *streams, lifeline = given
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            with suppress(OSError):  # The controller has gone, and stdin ends too.
                os.write(lifeline, b"%d" % os.getpid())
            _serve(workers)
        for descriptor in given:
            os.close(descriptor)
    os._exit(0)  # The fork server ends with the last rig.


if __name__ == "__main__":
    if sys.argv[2:] == [FORKING]:
        _fork_rigs()
    _serve()
