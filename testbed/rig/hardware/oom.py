"""Counts OOM kills by service. Docker's own flag misses some kills and invents others."""

import os
import select
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup, read_table

_AFTERMATH = 2.0


class OomWatch(ExitStack):
    """On v1 the count lives only in the victim's own cgroup, which Docker removes moments after it dies.

    So the site's OOM notification starts a burst of quick looks.
    """

    def __init__(self, control: Control, site: str, group: Cgroup, services: dict[str, Cgroup]) -> None:
        super().__init__()
        self._control, self._site, self._group, self._services = control, site, group, services
        self._seen: dict[str, dict[int, int]] = {name: {} for name in services}
        self._reported: Counter[str] = Counter()
        self._last_kill: dict[str, float] = {}
        self._last_alarm = -_AFTERMATH
        self._looking = threading.RLock()

    def start(self) -> None:
        if not self._group.unified and self._group.folder("memory").exists():
            alarm = os.eventfd(0)
            self.callback(os.close, alarm)
            with self._group.file("memory.oom_control").open() as file:
                (self._group.folder("memory") / "cgroup.event_control").write_text(f"{alarm} {file.fileno()}")
            self.callback(self._control.spawn(lambda: self._await_alarms(alarm)).join, 1)

    def _await_alarms(self, alarm: int) -> None:
        poller = select.poll()
        poller.register(alarm, select.POLLIN)
        while not self._control.stopped:
            recent = self._control.now() - self._last_alarm < 0.5
            if poller.poll(2 if recent else 100):
                os.eventfd_read(alarm)
                self._last_alarm = self._control.now()
            if recent:
                self.look()

    def look(self) -> None:
        with self._looking:
            for name, group in self._services.items():
                folder = group.folder("memory")
                if group.unified:
                    counters = [folder / "memory.events"]
                else:
                    counters = [Path(inner, "memory.oom_control") for inner, _, _ in os.walk(folder)]
                for path in counters:
                    with suppress(OSError):
                        self._seen[name][path.parent.stat().st_ino] = read_table(path)["oom_kill"]
                while self._reported[name] < sum(self._seen[name].values()):
                    self._reported[name] += 1
                    self._report(name)

    def kills(self, service: str) -> int:
        return self._reported[service]

    def _report(self, service: str) -> None:
        t = self._last_kill[service] = self._control.now()
        self._control.emit(
            {"type": "service", "t": t, "service": service, "site": self._site, "event": "oom_killed"}
        )

    def explains_exit(self, service: str, by_sigkill: bool) -> bool:
        with self._looking:
            self.look()
            since = self._control.now() - _AFTERMATH
            if self._last_kill.get(service, -_AFTERMATH) > since:
                return True
            # The count went with the container before it was read, but the site's alarm had rung.
            if by_sigkill and self._last_alarm > since:
                self._report(service)
                return True
            return False
