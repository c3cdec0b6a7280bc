"""A helper process of the rig's, spoken to in JSON lines. It exits when its input closes."""

import itertools
import json
import os
import queue
import select
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Generic, Protocol, TypeVar, cast

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.wire.channel import Answered, Question

Order = TypeVar("Order")
Answer = TypeVar("Answer")

_DEADLINE = 120
_TIME_TO_EXIT, _TIME_TO_DIE = 1, 10
_LOOK_FOR_STOP = 0.1  # An answer ends a wait at once. This only bounds how long a stop goes unseen.
_ENDED = object()


class Process(Protocol):
    """A started process, whoever started it. Its `Child` closes the three files."""

    @property
    def stdin(self) -> IO[bytes] | None:
        """A pipe of its own, which `Child` makes non-blocking."""

    @property
    def stdout(self) -> IO[bytes] | None: ...
    @property
    def stderr(self) -> IO[bytes] | None:
        """A file that can be read from its start."""

    @property
    def pid(self) -> int: ...
    def poll(self) -> int | None: ...
    def wait(self) -> int:
        """Blocks until it has exited. `poll` and `kill` are called from other threads meanwhile."""

    def kill(self) -> None: ...


def start_module(module: str, *arguments: str, descriptors: Sequence[int] = ()) -> Process:
    errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the child)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        pass_fds=descriptors,
    )
    process.stderr = errors
    return process


class Child(Generic[Order, Answer]):
    """`ask` gets the answer to its own order, from any thread. `send` and `receive` are plain streams."""

    def __init__(
        self,
        control: Control,
        title: str,
        process: Process,
        *,
        priority: int = 0,
        consume: Callable[[bytes], bool] = lambda line: False,
    ) -> None:
        """`consume` sees each line first; those that it leaves go to `ask` or `receive`."""
        assert process.stdin and process.stdout and process.stderr
        self._control, self._title, self._process = control, title, process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._unasked: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._askers: dict[int, queue.SimpleQueue[object]] = {}
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._ended = threading.Event()
        self._closing = False
        os.set_blocking(self._stdin.fileno(), False)
        # Lateness is measured, so a refusal cannot pass unseen.
        with suppress(PermissionError, ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, process.pid, priority)
        self._reader = control.spawn(lambda: self._read(consume))

    def _read(self, consume: Callable[[bytes], bool]) -> None:
        try:
            with self._stdout:
                for line in self._stdout:
                    if line.endswith(b"\n") and not consume(line):
                        self._deliver(line)
            if self._process.wait() != 0 and not self._closing:
                raise self._failure()
        except Exception as error:
            self._control.stop(error)  # Before anyone is woken, so that none goes on as if all were well.
        finally:
            self._ended.set()
            for waiting in [self._unasked, *self._askers.values()]:
                waiting.put(_ENDED)

    def _deliver(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except ValueError as error:
            raise RigError(f"the {self._title} wrote a line that is not JSON") from error
        if not (isinstance(message, dict) and "ask" in message):
            self._unasked.put(message)
        elif asker := self._askers.get(message["ask"]):  # Otherwise it has given up.
            asker.put(message)

    def _failure(self) -> RigError:
        last = []
        with suppress(ValueError):  # It is closed.
            self._stderr.seek(0)
            last = self._stderr.read().decode(errors="replace").strip().splitlines()[-1:]
        return RigError(f"the {self._title} stopped (exit {self._process.poll()}): {''.join(last)}")

    @property
    def finished(self) -> bool:
        return self._ended.is_set()

    def wait(self, seconds: float) -> bool:
        """Whether it exits in that time, with all that it wrote read. Raises if the rig has stopped."""
        deadline = self._control.now() + seconds
        while not self._ended.wait(self._step_towards(deadline)) and self._control.now() < deadline:
            pass
        self._control.sleep(0)
        return self.finished

    def _step_towards(self, deadline: float) -> float:
        self._control.sleep(0)
        return max(0, min(_LOOK_FOR_STOP, deadline - self._control.now()))

    def send(self, order: Order) -> None:
        self._write(order, _DEADLINE)

    def _write(self, message: object, seconds: float) -> None:
        unsent = memoryview(json.dumps(message).encode() + b"\n")
        deadline = self._control.now() + seconds
        with self._sending:
            while unsent:
                try:
                    unsent = unsent[os.write(self._stdin.fileno(), unsent) :]
                except BlockingIOError:
                    self._wait_for_room(deadline)
                except (BrokenPipeError, ValueError) as error:
                    self._ended.wait(_TIME_TO_EXIT)  # For its exit code and its last words.
                    raise self._failure() from error

    def _wait_for_room(self, deadline: float) -> None:
        if self._closing or self._control.now() >= deadline:
            self._process.kill()  # It has half a line, which no later order could follow.
            raise RigError(f"the {self._title} did not read its order")
        room = select.poll()
        room.register(self._stdin, select.POLLOUT)
        room.poll(1000 * self._step_towards(deadline))

    def receive(self, seconds: float = _DEADLINE) -> Answer:
        """The next message that answers no `ask`."""
        return cast(Answer, self._take(self._unasked, seconds))

    def _take(self, messages: queue.SimpleQueue[object], seconds: float) -> object:
        deadline = self._control.now() + seconds
        while True:
            with suppress(queue.Empty):
                message = messages.get(timeout=self._step_towards(deadline))
                if message is not _ENDED:
                    return message
                messages.put(_ENDED)
                raise self._failure()
            if self._control.now() >= deadline:
                raise RigError(f"the {self._title} did not answer within {seconds:g} s")

    def ask(self, order: Order, seconds: float = _DEADLINE) -> Answer:
        number = next(self._numbers)
        mine = self._askers[number] = queue.SimpleQueue()
        try:
            if self.finished:
                raise self._failure()
            self._write(Question(ask=number, order=order), seconds)
            answered = cast(Answered[Answer], self._take(mine, seconds))
        finally:
            del self._askers[number]
        if "failed" in answered:
            raise RigError(f"the {self._title} failed: {answered['failed']}")
        return answered["answer"]

    def close(self) -> None:
        """However it exits from now on, that is no failure."""
        self._closing = True
        with self._sending, suppress(OSError):
            self._stdin.close()
        self._reader.join(_TIME_TO_EXIT)
        if self._process.poll() is None:
            self._process.kill()
            self._reader.join(_TIME_TO_DIE)
            self._process.wait()  # The reader has not, if it failed.
        self._stderr.close()
