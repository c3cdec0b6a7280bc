"""Keeps a command going when its output cannot be written, as in `testbed run ... | head`."""

import errno
import io
import os
import sys
from typing import Any

_READER_LEFT = (errno.EPIPE, errno.ECONNRESET, *([errno.EINVAL] if os.name == "nt" else []))


class Output(io.FileIO):
    """Drops all that follows its first error. `loss` is that error, unless the reader had merely left."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.loss: OSError | None = None
        self._has_failed = False
        self._is_terminal = self.isatty()  # One that has hung up no longer says so.

    def write(self, data: Any) -> int:
        if not self._has_failed:
            try:
                return super().write(data)
            except OSError as error:
                self._has_failed = True
                self.loss = None if error.errno in _READER_LEFT or self._is_terminal else error
        return len(data)


def guard_outputs() -> Output:
    """Replaces `sys.stdout` and `sys.stderr`, and gives what lies under the first."""
    # A descriptor that was closed from the start would go to the next file opened, and our output with it.
    while (filler := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(filler, True)
    os.close(filler)
    outputs = {"stdout": Output(1), "stderr": Output(2)}
    for name, output in outputs.items():
        if os.name == "nt" and output.isatty():  # A console takes its text through calls of its own.
            continue
        encoding = getattr(getattr(sys, name), "encoding", None)
        text = io.TextIOWrapper(io.BufferedWriter(output), encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, text)
    return outputs["stdout"]
