"""A system held up behind its links, as a test sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from testbed.controller.live_system import LiveSystem


class System:
    """Made by `testbed.api.up`. `saved` is what the scenario's `setup` saved, such as a token."""

    def __init__(self, live: LiveSystem) -> None:
        self._live = live
        self.saved = live.saved

    def url(self, service: str | None = None, port: int | None = None, *, site: str | None = None) -> str:
        """Such as `http://127.0.0.1:40123`. The defaults are what the first load asks, and where from."""
        return self._live.open(service, port, site, 0)

    @contextmanager
    def outage(self, link: str = "uplink", **keys: Any) -> Iterator[dict[str, int]]:
        """Cuts a link for the length of a `with` block."""
        with self.fault("outage", link=link, **keys) as touched:
            yield touched

    @contextmanager
    def fault(self, kind: str, **keys: Any) -> Iterator[dict[str, int]]:
        """Any fault of a timeline, by its keys. At the end, what it yields holds what the fault touched."""
        with self._live.applied(self._live.resolve({"fault": kind} | keys)) as touched:
            yield touched

    def logs(self, service: str) -> str:
        """The service's latest output."""
        return self._live.logs(service)
