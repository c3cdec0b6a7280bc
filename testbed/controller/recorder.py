"""Plays one condition on a rig, and saves what comes back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from testbed.controller.launcher import Rig
from testbed.controller.ready_condition import ReadyCondition
from testbed.controller.written_files import KEPT_BYTES, save_files
from testbed.errors import InputError, RigError
from testbed.hiding.secrets import Secrets
from testbed.history.events import EndEvent, Event
from testbed.history.folder import HistoryWriter, RunFolder
from testbed.wire.orders import Play, Reset, Up, Written


@dataclass(frozen=True)
class Played:
    status: Literal["complete", "interrupted", "start_failed", "broken"]
    files_left: list[str]


class Recorder:
    def __init__(self, rig: Rig, folder: RunFolder, secrets: Secrets, keep_bytes: int = KEPT_BYTES) -> None:
        self._rig, self._folder, self._secrets, self._keep_bytes = rig, folder, secrets, keep_bytes
        self.is_interrupted = False
        self.mistake: InputError | None = None  # One that only the running system could show.
        self._written = Written()

    def interrupt(self) -> None:
        self.is_interrupted = True
        self._rig.stop()

    def play(self, ready: ReadyCondition, hear: Callable[[Event], None]) -> Played:
        name, secrets, self._written = ready.condition.name, self._secrets, Written()
        with HistoryWriter(self._folder, name) as history:
            for fields in filter(None, (workload.unplayed for workload in ready.trial.workloads)):
                history.write(secrets.hide_in_event({"type": "unplayed", "t": 0.0, "fields": fields}))
            for event in secrets.hide_in_history(self._events(ready), ready.condition):
                history.write(event)
                hear(event)
                if event["type"] == "end":
                    status = event["status"]
        save_files(self._written.kept, ready.system.folder, self._folder.path / name, secrets.hide_in_bytes)
        return Played(status, self._written.left)

    def _events(self, ready: ReadyCondition) -> Iterator[Event]:
        """There is always one `end`, even if the rig could not write it."""
        rig, t, has_ended = self._rig, 0.0, False
        try:
            rig.ask(Up(system=ready.system))
            playing = rig.send(Play(trial=ready.trial))
            # Sent at once, so that it is carried out even if the rig is then told to stop.
            reset = rig.send(Reset(keep_bytes=self._keep_bytes))
            for event in rig.events(until=reset):
                yield event
                t = t if event["type"] == "request" else event["t"]
                has_ended |= event["type"] == "end"
            self._written = rig.result(reset)
            if playing.done() and isinstance(mistake := playing.exception(), InputError):
                self.mistake = InputError(self._secrets.hide_in_text(str(mistake)))
        except RigError as error:
            if self.is_interrupted and not has_ended:
                yield EndEvent(type="end", t=t, status="interrupted")
            elif not has_ended:
                yield EndEvent(type="end", t=t, status="broken", detail=str(error))
