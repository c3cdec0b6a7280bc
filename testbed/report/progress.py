"""Shows a condition while it plays: live on a terminal, and as plain lines elsewhere."""

import time
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from testbed.history.events import Event, FaultEvent, ServiceEvent
from testbed.plan import Condition
from testbed.report.strip import STYLES
from testbed.report.text import plain
from testbed.scoring.outcomes import OUTCOMES, Judge

_SECONDS_BETWEEN_TALLIES = 10
_UNGRADED = {"ok": "answered", "wrong": "empty"}
_FAULT_NEWS = {"start": "began", "end": "ended", "failed": "failed"}


class Progress:
    def __init__(self, condition: Condition, console: Console) -> None:
        self._condition = condition
        self._console = console
        # A score may be slow or costly. It runs once, afterwards, when it takes no CPU from the system.
        self._judges = {load.name: Judge.without_grading(load) for load in condition.loads}
        self._fault_names = {fault.id: fault.name for fault in condition.faults}
        self._counts = dict.fromkeys(OUTCOMES, 0)
        self._active: tuple[int, ...] = ()  # Replaced whole, since the display's thread reads it.
        self._phase = "starting"
        self._scheduled = 0
        self._zero: float | None = None
        self._latest = 0.0  # The rig's clock, and ours when we last heard from it.
        self._heard = time.monotonic()
        self._next_tally = _SECONDS_BETWEEN_TALLIES
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._live = Live(console=self._console, get_renderable=self._display, transient=True)
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live is not None:
            self._live.stop()
        if self._zero is not None:
            self._say(self._tally())

    def on_event(self, event: Event) -> None:
        if event["type"] == "request":
            if event["at"] >= 0:
                self._counts[OUTCOMES[self._judges[event["load"]](event).outcome]] += 1
            return
        if event["type"] == "timeline":  # Its `t` lies ahead.
            self._zero, self._scheduled = event["t"], sum(event["scheduled"].values())
            return
        if event["t"] >= self._latest:
            self._latest, self._heard = event["t"], time.monotonic()
        if event["type"] == "phase":
            self._phase = event["phase"]
            self._say_unless_live(plain(self._phase))
        elif event["type"] == "fault":
            self._on_fault(event)
        elif event["type"] == "service":
            self._on_service(event)
        elif event["type"] == "doubt":
            self._say(plain(f"doubt: {event['detail']}", "yellow"))
        if self._zero is not None and (elapsed := self._latest - self._zero) >= self._next_tally:
            self._next_tally = (int(elapsed) // _SECONDS_BETWEEN_TALLIES + 1) * _SECONDS_BETWEEN_TALLIES
            if self._phase == "load":
                self._say_unless_live(self._tally())

    def _on_fault(self, event: FaultEvent) -> None:
        others = tuple(fault for fault in self._active if fault != event["id"])
        self._active = (*others, event["id"]) if event["event"] == "start" else others
        self._say_unless_live(plain(f"{self._fault_names[event['id']]} {_FAULT_NEWS[event['event']]}"))

    def _on_service(self, event: ServiceEvent) -> None:
        service = event["service"]
        if event["event"] == "oom_killed":
            self._say(plain(f"{service} was OOM-killed", "red"))
        elif self._phase != "stopping" and event["event"] != "started":
            code = f" with code {event['exit_code']}" if "exit_code" in event else ""
            self._say_unless_live(plain(f"{service} {event['event']}{code}"))

    def _tally(self) -> Text:
        seen = ((name, count) for name, count in self._counts.items() if count)
        counts = [Text(f"{count} {_UNGRADED.get(name, name)}", STYLES[name]) for name, count in seen]
        done = f"{sum(self._counts.values())}/{self._scheduled} requests"
        return Text.assemble(done, ": " if counts else "", Text(", ").join(counts))

    def _display(self) -> Group:
        now = self._latest + time.monotonic() - self._heard
        duration = self._condition.duration
        clock = f"{now:.0f} s"
        if self._zero is not None and now >= self._zero:
            clock = f"{min(now - self._zero, duration):.0f} of {duration:g} s"
        status = Text.assemble(plain(self._condition.name, "bold"), f"  {self._phase}  {clock}")
        if names := dict.fromkeys(self._fault_names[fault] for fault in self._active):
            status.append(plain(f"  fault: {', '.join(names)}", "bold red"))
        return Group(status) if self._zero is None else Group(status, self._tally())

    def _say_unless_live(self, text: Text) -> None:
        if self._live is None:
            self._say(text)

    def _say(self, text: Text) -> None:
        """Lines carry the scenario's time once it has begun."""
        elapsed = -1.0 if self._zero is None else self._latest - self._zero
        clock = f"{elapsed:5.1f} s" if elapsed >= 0 else ""
        self._console.print(
            Text.assemble(plain(f"{self._condition.name:<9} {clock:>7}  "), text), soft_wrap=True
        )
