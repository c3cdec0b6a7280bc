"""Follows each service's lookups from their first question to their end, for the history."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from testbed.history.names import LookupEnding, LookupsEvent
from testbed.rig.network.names import Answer

_PATIENCE = 5.0  # How long clients wait before they ask again, or give up.
_MARGIN = 1.0


@dataclass
class _Open:
    about: tuple[str, str, str | None]  # The caller, the name and its service.
    began: float
    last_sent: float


class LookupLog:
    """A `key` is the same each time that a client sends one question."""

    def __init__(self) -> None:
        self._open: dict[Hashable, _Open] = {}
        self._ended: dict[tuple[str, str, str | None], list[tuple[float, float, LookupEnding]]]
        self._ended = defaultdict(list)

    def asked(self, key: Hashable, caller: str, answer: Answer, t: float) -> None:
        self._open.setdefault(key, _Open((caller, answer.name, answer.service), t, t)).last_sent = t

    def ended(self, key: Hashable, ending: LookupEnding, t: float) -> None:
        if lookup := self._open.pop(key, None):
            self._ended[lookup.about].append((lookup.began, round(t - lookup.began, 6), ending))

    def report(self, t: float, *, is_last: bool = False) -> list[LookupsEvent]:
        for key, lookup in list(self._open.items()):
            if is_last or t > lookup.last_sent + _PATIENCE + _MARGIN:
                self.ended(key, "unanswered", min(t, lookup.last_sent + _PATIENCE))
        ended, self._ended = self._ended, defaultdict(list)
        return [
            LookupsEvent(type="lookups", t=t, caller=caller, name=name, service=service, lookups=lookups)
            for (caller, name, service), lookups in ended.items()
        ]
