"""The names that services looked up, the certificates that they met, and hosts beyond the scenario."""

from collections import defaultdict
from dataclasses import dataclass

from testbed.history.calls import HandshakesEvent
from testbed.history.names import LookupsEvent, UndeclaredAddressEvent
from testbed.plan import Condition
from testbed.scoring.recording.tables import SampleTables, Table


@dataclass(frozen=True)
class Names:
    """All copies of a caller count as one."""

    # By caller, and then by name: `t`, `took`, and `unanswered` as 0 or 1.
    lookups: dict[str, dict[str, Table]]
    undeclared: dict[str, list[str]]  # Names and addresses, by caller.
    handshakes: dict[tuple[str, str], tuple[int, int]]  # Dropped and used, by caller and service.


class NameReader:
    def __init__(self, condition: Condition) -> None:
        self._copies = condition.copies
        self._lookups: dict[str, SampleTables] = defaultdict(
            lambda: SampleTables(("t", "took", "unanswered"))
        )
        self._undeclared: dict[str, set[str]] = defaultdict(set)
        self._handshakes: dict[tuple[str, str], tuple[int, int]] = {}

    def add_lookups(self, event: LookupsEvent) -> None:
        caller, name = self._copies.get(event["caller"], event["caller"]), str(event["name"])
        for began, took, ending in event["lookups"]:
            self._lookups[caller].add(name, (began, took, ending == "unanswered"))
        if event["service"] is None:
            self._undeclared[caller].add(name)

    def add_address(self, event: UndeclaredAddressEvent) -> None:
        self._undeclared[self._copies.get(event["caller"], event["caller"])].add(str(event["address"]))

    def add_handshakes(self, event: HandshakesEvent) -> None:
        caller, service = (self._copies.get(name, name) for name in (event["caller"], event["service"]))
        dropped, used = self._handshakes.get((caller, service), (0, 0))
        self._handshakes[caller, service] = dropped + event["dropped"], used + event["used"]

    def finish(self, zero: float) -> Names:
        return Names(
            {caller: tables.finish(zero) for caller, tables in self._lookups.items()},
            {caller: sorted(hosts) for caller, hosts in self._undeclared.items()},
            self._handshakes,
        )
