"""Imports Locust once, and forks a fresh worker for each request: `python -m testbed.drivers.fork_server`.

Its stdin is a socket of packets from the rig; `wire.load.Role` describes them. It never sends a request or
reads an order itself, so every worker starts from the same state.
"""

import gc
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

# Taken before Locust replaces them with gevent's. An event loop must not be running across a fork.
from os import close, fork, waitpid
from select import POLLHUP, POLLIN, poll
from signal import set_wakeup_fd
from signal import signal as handle_signal
from socket import recv_fds, socket
from typing import NamedTuple, NoReturn

from testbed.syscalls import die_with_parent
from testbed.wire.load import MOST_DESCRIPTORS, Role

Work = Callable[[Role, int, int, list[int]], None]  # Given the orders, the reports and the namespaces.

_PRIORITY = -10
_MOST_OPEN_FILES = 2**20


class _Worker(NamedTuple):
    """The descriptors by which the server sees that the rig has let a worker go."""

    lifeline: int
    orders: int


class _Server:
    def __init__(self, requests: socket, work: Work) -> None:
        self._requests, self._work = requests, work
        self._workers: dict[int, _Worker] = {}  # By pid, until they are reaped.
        self._killed: set[int] = set()
        self._woken, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        set_wakeup_fd(self._waker)
        handle_signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> NoReturn:
        while True:
            living = {pid: worker for pid, worker in self._workers.items() if pid not in self._killed}
            waiting = poll()
            for descriptor in (self._requests.fileno(), self._woken):
                waiting.register(descriptor, POLLIN)
            for worker in living.values():
                waiting.register(worker.lifeline, POLLIN)
                waiting.register(worker.orders, POLLHUP)
            ready = {descriptor for descriptor, _ in waiting.poll()}
            for pid, worker in living.items():
                if ready.intersection(worker):
                    self._killed.add(pid)
                    _kill(pid)
            if self._woken in ready:
                os.read(self._woken, 2**16)
                self._reap()
            if self._requests.fileno() in ready:
                self._take_request()

    def _take_request(self) -> None:
        packet, descriptors, _, _ = recv_fds(self._requests, 64, MOST_DESCRIPTORS)
        if not packet:
            for pid in self._workers:
                _kill(pid)
            for pid in self._workers:
                waitpid(pid, 0)
            os._exit(0)
        server = os.getpid()
        if not (pid := fork()):
            self._become_worker(Role(packet), server, descriptors)
        lifeline, orders, *only_the_workers = descriptors
        self._workers[pid] = _Worker(lifeline, orders)
        for descriptor in only_the_workers:
            close(descriptor)
        _tell(lifeline, pid)

    def _reap(self) -> None:
        for pid in list(self._workers):
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                _kill(pid)  # For what it leaves running. Until it is reaped, its number is nobody else's.
                lifeline, orders = self._workers.pop(pid)
                self._killed.discard(pid)
                close(orders)
                _tell(lifeline, os.waitstatus_to_exitcode(waitpid(pid, 0)[1]))
                close(lifeline)

    def _become_worker(self, role: Role, server: int, descriptors: list[int]) -> NoReturn:
        code = 1
        try:
            lifeline, orders, reports, errors, carrier = descriptors
            os.dup2(errors, 1)  # Whatever a library prints goes to stderr.
            os.dup2(errors, 2)
            os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
            set_wakeup_fd(-1)
            handle_signal(signal.SIGCHLD, signal.SIG_DFL)
            for other in chain(
                (nothing, errors, lifeline, self._woken, self._waker), *self._workers.values()
            ):
                close(other)
            namespaces = _descriptors_in(carrier)
            for kept in (orders, reports, *namespaces):
                os.set_inheritable(kept, False)
            os.setpgid(0, 0)
            die_with_parent()
            if os.getppid() == server:
                self._work(role, orders, reports, namespaces)
                code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)  # Locust's own greenlets never end, and there is nothing left to flush.


def _descriptors_in(carrier: int) -> list[int]:
    descriptors = []
    with socket(fileno=carrier) as packets:
        while more := recv_fds(packets, 1, MOST_DESCRIPTORS)[1]:
            descriptors += more
    return descriptors


def _kill(worker: int) -> None:
    """With any process that a locustfile has started."""
    os.kill(worker, signal.SIGKILL)
    with suppress(ProcessLookupError):  # It had not yet made its group.
        os.killpg(worker, signal.SIGKILL)


def _tell(lifeline: int, number: int) -> None:
    with suppress(OSError):  # The rig has stopped listening.
        os.write(lifeline, b"%d" % number)


def _raise_open_file_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):  # Running out is then recorded as the generator's fault.
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def _import_workers() -> Work:
    os.environ.pop("LOCUST_SKIP_MONKEY_PATCH", None)
    import locust  # noqa: F401  # isort: skip  # It must patch `ssl` before anything else imports it.
    import gevent

    from testbed.drivers import closed_loop, open_loop, setup_worker
    from testbed.drivers.pipes import Orders, Reports

    gevent.get_hub().destroy(destroy_loop=True)  # Importing made one. Each worker makes its own.
    gc.freeze()  # Or a worker's first collection would walk, and so copy, all of Locust.
    roles = {Role.OPEN_LOOP: open_loop.work, Role.LOCUSTFILE: closed_loop.work, Role.SETUP: setup_worker.work}

    def work(role: Role, orders: int, reports_descriptor: int, namespaces: list[int]) -> None:
        reports = Reports(reports_descriptor)
        roles[role](Orders(orders), reports, namespaces)
        reports.close()

    return work


def main() -> None:
    handle_signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the rig's to handle.
    _raise_open_file_limit()
    work = _import_workers()
    with suppress(PermissionError):  # Lateness is measured, so a refusal cannot pass unseen.
        os.setpriority(os.PRIO_PROCESS, 0, _PRIORITY)
    _Server(socket(fileno=sys.stdin.fileno()), work).serve()


if __name__ == "__main__":
    main()
