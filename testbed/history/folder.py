"""The run folder: where each file lives, and reading and writing them."""

import json
from collections.abc import Container, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from pydantic import ValidationError

from testbed.errors import InputError, RigError
from testbed.faults.load_bursts import with_load_bursts
from testbed.history.events import Event
from testbed.history.manifest import FORMAT, Manifest
from testbed.history.parsing import parse_json


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def history_path(self, condition: str) -> Path:
        return self.path / condition / "history.jsonl"

    def log_path(self, condition: str, service: str) -> Path:
        return self.path / condition / "logs" / f"{service}.log"

    def recording_path(self, service: str) -> Path:
        return self.path / "recordings" / f"{service}.jsonl"

    def write(self, name: str, content: str | bytes) -> None:
        """Replaces a file whole, so that a crash never leaves half of one."""
        partial = self.path / f".{name}.partial"
        try:
            partial.write_bytes(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
            partial.replace(self.path / name)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise RigError(f"cannot write {self.path / name}: {error.strerror}") from error

    def read_manifest(self) -> Manifest:
        path = self.path / "manifest.json"
        try:
            data = json.loads(path.read_bytes())
            if isinstance(data, dict) and data.get("format", FORMAT) not in range(1, FORMAT + 1):
                raise InputError(f"{path} has format {data['format']}; upgrade testbed to open it")
            return _with_bursts_as_faults(Manifest.model_validate(data))
        except OSError as error:
            raise InputError(f"{self.path} is not a run folder: {path.name}: {error.strerror}") from error
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}"
            ) from error
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def read_history(self, condition: str) -> Iterator[Event]:
        """A condition's events; none if it never began. A line that a crash cut off becomes a doubt."""
        path = self.history_path(condition)
        if not path.exists():
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    yield parse_json(line)
                except ValueError:
                    detail = f"line {number} of {condition}/history.jsonl is cut off or damaged"
                    yield {"type": "doubt", "t": 0, "kind": "history_damaged", "detail": detail}

    def read_lines(self, condition: str, wanted: Container[int]) -> Iterator[tuple[int, Event]]:
        """Some events that `read_history` gave, again, by their places among them."""
        with self.history_path(condition).open("rb") as file:
            yield from ((number, parse_json(line)) for number, line in enumerate(file) if number in wanted)

    def read_log(self, condition: str, service: str) -> Iterator[tuple[float, str]]:
        """Each line of a service's log, after the `t` at which it was written."""
        path = self.log_path(condition, service)
        if path.exists():
            with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
                for line in file:
                    stamp, bracket, text = line.rstrip("\n").partition("] ")
                    if bracket:
                        yield float(stamp.lstrip("[")), text


def _with_bursts_as_faults(manifest: Manifest) -> Manifest:
    """An older plan has them only in its loads."""
    for name, old in manifest.plan.conditions.items():
        faults = with_load_bursts(old.faults, old.loads, old.duration)
        manifest.plan.conditions[name] = old.model_copy(update={"faults": faults})
    return manifest


class HistoryWriter(ExitStack):
    """Saves a condition's events as they come, so that an interrupted run keeps them."""

    def __init__(self, folder: RunFolder, condition: str) -> None:
        super().__init__()
        self._folder = folder
        self._condition = condition
        self._files: dict[Path, TextIO] = {}
        self._history = self._file(folder.history_path(condition))

    def _file(self, path: Path, mode: Literal["x", "a"] = "x") -> TextIO:
        if path not in self._files:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open(mode, encoding="utf-8", errors="backslashreplace", buffering=1)
            self._files[path] = self.enter_context(file)
        return self._files[path]

    def write(self, event: Event) -> None:
        if event["type"] == "log":
            log = self._file(self._folder.log_path(self._condition, event["service"]))
            log.write(f"[{event['t']:9.3f}] {event['line']}\n")
            return
        if event["type"] == "exchange":  # All conditions add to one file.
            exchange = {key: value for key, value in event.items() if key not in ("type", "t", "service")}
            recording = self._file(self._folder.recording_path(event["service"]), "a")
            recording.write(json.dumps(exchange, ensure_ascii=False) + "\n")
            return
        if event["type"] == "service":
            self._file(self._folder.log_path(self._condition, event["service"]))
        self._history.write(json.dumps(event, ensure_ascii=False, separators=(",", ":")) + "\n")
