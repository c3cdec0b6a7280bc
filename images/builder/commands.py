"""Runs the host's tools, each under a deadline, and turns their failures into one line."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path


class BuildError(Exception):
    """A failure whose message is all that the user needs to see."""


def run(*command: str | Path, timeout: float, stdin: str = "", name: str = "") -> str:
    """Return the command's standard output."""
    name = name or " ".join([Path(command[0]).name, *map(str, command[1:2])])
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            process_group=0,  # apt and mmdebstrap fork, and their children must end with them.
        )
    except FileNotFoundError:
        raise BuildError(f"{command[0]} is not installed") from None
    with process:
        try:
            output, errors = process.communicate(stdin, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise BuildError(f"`{name}` did not finish within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                _stop(process)
    if process.returncode:
        last_lines = [line.strip() for line in (errors or output).splitlines() if line.strip()][-3:]
        raise BuildError(f"`{name}` exited with {process.returncode}: {' | '.join(last_lines)}")
    return output


def _stop(process: subprocess.Popen[str]) -> None:
    os.killpg(process.pid, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
