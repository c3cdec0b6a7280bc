"""A helper process of the rig's, spoken to in JSON lines. It exits when its input closes."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from testbed.errors import RigError
from testbed.rig.control import Control

_REPLY_DEADLINE = 120


class Child:
    def __init__(
        self,
        control: Control,
        title: str,
        module: str,
        *arguments: str,
        priority: int = 0,
        descriptors: Sequence[int] = (),
        consume: Callable[[bytes], bool] = lambda line: False,
    ) -> None:
        """`consume` sees each line first; those that it leaves are replies."""
        self._control = control
        self._title = title
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._asking = threading.Lock()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the child)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            pass_fds=descriptors,
        )
        with suppress(PermissionError):  # Lateness is measured, so a refusal cannot pass unseen.
            os.setpriority(os.PRIO_PROCESS, self._process.pid, priority)
        self._reader = control.spawn(lambda: self._read(consume))

    def _read(self, consume: Callable[[bytes], bool]) -> None:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            if line.endswith(b"\n") and not consume(line):
                self._replies.put(line)
        self._replies.put(b"")
        if self._process.wait(10) != 0 and not self._control.stopped:
            raise self._failure()

    def _failure(self) -> RigError:
        self._errors.seek(0)
        last = self._errors.read().decode(errors="replace").strip().splitlines()[-1:]
        return RigError(f"the {self._title} stopped (exit {self._process.poll()}): {''.join(last)}")

    @property
    def finished(self) -> bool:
        return not self._reader.is_alive()

    def send(self, message: object) -> None:
        assert self._process.stdin is not None
        try:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()
        except (BrokenPipeError, ValueError) as error:
            raise self._failure() from error

    def receive(self, seconds: float = _REPLY_DEADLINE) -> Any:
        deadline = self._control.now() + seconds
        while self._control.now() < deadline:
            self._control.sleep(0)
            with suppress(queue.Empty):
                line = self._replies.get(timeout=0.1)
                if not line:
                    self._replies.put(line)
                    raise self._failure()
                return json.loads(line)
        raise RigError(f"the {self._title} did not answer within {seconds:g} s")

    def ask(self, message: object) -> Any:
        with self._asking:
            self.send(message)
            return self.receive()

    def close(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait(10)
        self._reader.join(5)
        self._errors.close()
