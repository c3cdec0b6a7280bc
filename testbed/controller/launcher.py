"""Starts the rig's process, gives it orders, and hands out its answers and events."""

import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any, Self

from pydantic import BaseModel

from testbed.controller.placement import Mode, choose_mode, python_command
from testbed.controller.rig_forker import RigForker
from testbed.controller.rig_inputs import opening_for
from testbed.errors import RigError
from testbed.history.events import Event
from testbed.syscalls import OWN_SESSION
from testbed.wire.orders import ANSWER_OPENING, Answer, Order, Value
from testbed.wire.paths import RigPaths
from testbed.wire.transfer import pack

# A working rig reports twice a second; the engine's slowest call takes two minutes to time out.
_LONGEST_SILENCE = 300
_TEARDOWN_DEADLINE = 120


class Rig:
    """The rig tears down when its input closes, so it ends with this process however this process ends."""

    def __init__(
        self,
        run_id: str,
        mode: Mode,
        paths: Collection[str] = (),
        folder: str = "",
        forker: RigForker | None = None,
    ) -> None:
        """`paths` are the user's files that it must be able to read, and `folder` is the scenario's."""
        self.mode, self._paths, self._renamed = mode, paths, RigPaths([*paths, folder])
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._process = self._start(run_id) if forker is None else forker.fork(self._errors)
        self._ids = count(1)
        self._sending, self._noting = threading.Lock(), threading.Lock()
        self._unanswered: dict[int, tuple[type[BaseModel], Future[Any]]] = {}
        self._death: RigError | None = None
        # Events' lines, with each answer in its place among them. None follows the last.
        self._heard: queue.SimpleQueue[bytes | Future[Any] | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _start(self, run_id: str) -> subprocess.Popen[bytes]:
        """Its own session keeps the terminal's Ctrl-C from reaching it and its services directly."""
        return subprocess.Popen(
            [*python_command(self.mode, run_id, self._paths), "-m", "testbed.rig", run_id],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            **OWN_SESSION,
        )

    def __enter__(self) -> Self:
        try:
            pack(self._write, opening_for(self.mode), self._paths if self.mode is Mode.IMAGE else ())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._await_exit()
        self._reader.join(10)
        self._errors.close()

    def _await_exit(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(_TEARDOWN_DEADLINE)
        self._process.kill()
        return self._process.wait(10)

    def stop(self) -> None:
        """Interrupts what it is doing. It still answers the orders that it has, and then exits."""
        assert self._process.stdin is not None
        self._process.stdin.close()

    def send(self, order: Order[Value]) -> Future[Value]:
        """Its answer, or the error that is to blame. Any thread may send, and need not wait."""
        answer: Future[Value] = Future()
        with self._noting:
            if self._death is not None:
                answer.set_exception(self._death)
                return answer
            number = next(self._ids)
            self._unanswered[number] = order.value_type(), answer
        self._write(self._renamed.in_json(order.model_copy(update={"id": number}).model_dump_json()))
        return answer

    def events(self, until: Future[Any] | None = None) -> Iterator[Event]:
        """Those that come before that answer, or before the rig's end. One thread at a time reads them."""
        while True:
            try:
                heard = self._heard.get(timeout=_LONGEST_SILENCE)
            except queue.Empty:
                self._process.kill()
                heard = None
            if heard is None:
                self._heard.put(None)
            if heard is None or heard is until:
                return
            if isinstance(heard, bytes):
                yield json.loads(heard)

    def ask(self, order: Order[Value]) -> Value:
        """For an order whose events do not matter."""
        for _ in self.events(until=(answer := self.send(order))):
            pass
        return self.result(answer)

    def result(self, answer: Future[Value], seconds: float = _TEARDOWN_DEADLINE) -> Value:
        try:
            return answer.result(seconds)
        except TimeoutError:
            raise RigError(f"the rig did not answer within {seconds:g} s") from None

    def _write(self, line: str) -> None:
        assert self._process.stdin is not None
        data = memoryview(line.encode() + b"\n")
        # If it has died or been stopped, the reader fails the order. Windows has no EPIPE for that.
        with self._sending, suppress(OSError, ValueError):
            while data:
                data = data[self._process.stdin.write(data) :]

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout, open(self._process.stdout.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self._heard.put(self._deliver(line) if line.startswith(ANSWER_OPENING) else line)
        death = RigError(self._last_words())
        with self._noting:
            self._death = death
        for _, answer in self._unanswered.values():
            answer.set_exception(death)
        self._heard.put(None)

    def _deliver(self, line: bytes) -> Future[Any]:
        value_type, waiting = self._unanswered.pop(_Addressed.model_validate_json(line).answers)
        answer = Answer[value_type].model_validate_json(line)  # type: ignore[valid-type]
        if answer.failure is None:
            waiting.set_result(answer.value)
        else:
            waiting.set_exception(answer.failure.error())
        return waiting

    def _last_words(self) -> str:
        code = self._await_exit()
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        last = "".join([line for line in lines if line.strip() and "--help" not in line][-1:])
        how = "" if code is None else f" (signal {-code})" if code < 0 else f" (exit code {code})"
        return f"the rig died{how} {last}".strip()


class _Addressed(BaseModel):
    answers: int


def ask_rig(order: Order[Value], run_id: str) -> Value:
    """Starts a rig for one order."""
    with Rig(run_id, choose_mode()) as rig:
        return rig.ask(order)
