"""The names that services looked up, and the hosts beyond the scenario that they tried to reach."""

from collections import defaultdict
from dataclasses import dataclass

from testbed.history.names import LookupsEvent, UndeclaredAddressEvent
from testbed.plan import Condition
from testbed.scoring.recording.tables import SampleTables, Table


@dataclass(frozen=True)
class Names:
    """All copies of a caller count as one."""

    # By caller, and then by name: `t`, `took`, and `unanswered` as 0 or 1.
    lookups: dict[str, dict[str, Table]]
    undeclared: dict[str, list[str]]  # Names and addresses, by caller.


class NameReader:
    def __init__(self, condition: Condition) -> None:
        self._copies = condition.copies
        self._lookups: dict[str, SampleTables] = defaultdict(
            lambda: SampleTables(("t", "took", "unanswered"))
        )
        self._undeclared: dict[str, set[str]] = defaultdict(set)

    def add_lookups(self, event: LookupsEvent) -> None:
        caller, name = self._copies.get(event["caller"], event["caller"]), str(event["name"])
        for began, took, ending in event["lookups"]:
            self._lookups[caller].add(name, (began, took, ending == "unanswered"))
        if event["service"] is None:
            self._undeclared[caller].add(name)

    def add_address(self, event: UndeclaredAddressEvent) -> None:
        self._undeclared[self._copies.get(event["caller"], event["caller"])].add(str(event["address"]))

    def finish(self, zero: float) -> Names:
        return Names(
            {caller: tables.finish(zero) for caller, tables in self._lookups.items()},
            {caller: sorted(hosts) for caller, hosts in self._undeclared.items()},
        )
