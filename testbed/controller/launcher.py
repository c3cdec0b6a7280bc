"""Starts the rig's process, and reads its lines."""

import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, Self

from testbed.controller.placement import Mode, choose_mode, python_command
from testbed.controller.rig_inputs import environment_for, files_needed
from testbed.errors import InputError, RigError
from testbed.wire.job import Job
from testbed.wire.transfer import pack

# A working rig reports twice a second; the engine's slowest call takes two minutes to time out.
_LONGEST_SILENCE = 300
_TEARDOWN_DEADLINE = 120


class Rig:
    """The rig tears down when its input closes, so it ends with this process however this process ends."""

    def __init__(
        self, action: str, run_id: str, job: Job | None = None, *, modes: Collection[Mode] = tuple(Mode)
    ) -> None:
        self._mode = choose_mode(uses_engine=None if job is None else bool(job.images))
        if self._mode not in modes:
            raise InputError(
                "this needs a Docker engine on this machine, since it listens on the engine's loopback"
            )
        self._job, self._paths = job, files_needed(job, self._mode) if job else []
        command = [*python_command(self._mode, run_id, self._paths), "-m", "testbed.rig", action, run_id]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        # Its own session keeps the terminal's Ctrl-C from reaching it and its services directly.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            start_new_session=True,
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        is_remote = self._mode is Mode.IMAGE
        try:
            pack(self.send, environment_for(self._mode), self._paths if is_remote else ())
            if self._job is not None:
                self.send(self._job.model_copy(update={"is_remote": is_remote}).model_dump_json())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        try:
            self._process.wait(_TEARDOWN_DEADLINE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait(10)
        self._errors.close()

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout, open(self._process.stdout.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self._lines.put(line)
        self._lines.put(b"")

    def send(self, line: str) -> None:
        assert self._process.stdin is not None
        data = memoryview(line.encode() + b"\n")
        with suppress(BrokenPipeError, ValueError):  # If it has died or been stopped, `messages` ends.
            while data:
                data = data[self._process.stdin.write(data) :]

    def stop(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()

    def messages(self) -> Iterator[Any]:
        while True:
            try:
                line = self._lines.get(timeout=_LONGEST_SILENCE)
            except queue.Empty:
                self._process.kill()
                return
            if not line:
                return
            yield json.loads(line)

    def answer(self) -> Any:
        """The one message of an action that has only one."""
        message = next(self.messages(), None)
        if message is None or "error" in message:
            raise RigError(self.death() if message is None else message["error"])
        return message

    def death(self) -> str:
        code = self._process.wait(_TEARDOWN_DEADLINE)
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        last = "".join([line for line in lines if line.strip() and "--help" not in line][-1:])
        return f"the rig died ({f'signal {-code}' if code < 0 else f'exit code {code}'}) {last}".strip()


def ask_rig(action: str, run_id: str) -> Any:
    with Rig(action, run_id) as rig:
        return rig.answer()
