"""Sets the writes that each load sent beside what its `verify` found."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from testbed.grading.replies import Reply
from testbed.history.events import WritesEvent
from testbed.history.requests import RequestEvent
from testbed.history.write_ids import id_pattern
from testbed.plan import Condition
from testbed.scoring.recording.tables import Table
from testbed.spec.load import Load

_LAYOUT = np.dtype(
    [
        ("id", "O"),
        ("site", "i8"),
        ("at", "f8"),
        ("acknowledged", "f8"),  # NaN if it never was.
        ("arrived", "f8"),  # Infinite if it never did.
        ("count", "i8"),  # What the store gained.
        ("is_masked", "?"),  # The store held it beforehand and gained none, which may be an overwrite.
    ]
)


@dataclass(frozen=True)
class Writes:
    table: Table  # Every request of a verified load, warm-up included.
    last_looks: list[WritesEvent]
    # Whether some were missing at the last look, while others had come in the wait's second half.
    were_still_arriving: bool

    @property
    def acknowledged(self) -> Table:
        return np.asarray(self.table[~np.isnan(self.table["acknowledged"])])


def lost(writes: Table) -> Table:
    is_absent = (writes["count"] == 0) & ~writes["is_masked"]
    return np.asarray(writes[is_absent & ~np.isnan(writes["acknowledged"])])


class WriteReader:
    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self.loads = {load.name: load for load in condition.loads if load.verify}
        self._sites = {name: number for number, name in enumerate(condition.sites)}
        self._sent: dict[str, list[tuple[str, int, float, float]]] = defaultdict(list)  # By load.
        self._tables: list[tuple[WritesEvent, Table]] = []

    def add_request(self, request: RequestEvent) -> None:
        if load := self.loads.get(request["load"]):
            at, site = request["at"], self._sites[request["site"]]
            self._sent[load.name].append((request["id"], site, at, at + _time_to_acknowledge(request, load)))

    def add(self, look: WritesEvent) -> None:
        """It comes after all of its loads' requests."""
        loads = self._loads_of(look)
        listed, before = self._by_id(look, loads), look.get("before", {})
        sent = [write for load in loads for write in self._sent[load.name]]
        # A store that has listed an old id once more adds rows, so there an old id hides nothing.
        adds_rows = any(listed.get(key, (0, 0))[1] > before.get(key, math.inf) for key, *_ in sent)
        rows = []
        for write in sent:
            arrived, count = listed.get(write[0], (math.inf, 0))
            gained = max(0, count - before.get(write[0], 0))
            rows.append(
                (*write, arrived if gained else math.inf, gained, count and not (gained or adds_rows))
            )
        self._tables.append((look, np.array(rows, _LAYOUT)))

    def _loads_of(self, look: WritesEvent) -> list[Load]:
        if "loads" in look:
            return [self.loads[name] for name in look["loads"]]
        verified = list(self.loads.values())
        return [load for load in verified if load.verify and load.verify.url == look["url"]] or verified

    def _by_id(self, look: WritesEvent, loads: list[Load]) -> dict[str, tuple[float, int]]:
        """Runs of format 1 hold a store's entries whole."""
        pattern = id_pattern(self._condition, loads)
        listed: dict[str, tuple[float, int]] = {}
        for entry, (t, count) in look["arrived"].items():
            for key in set(pattern.findall(entry)) or [entry]:
                first, others = listed.get(key, (t, 0))
                listed[key] = min(first, t), others + count
        return listed

    def finish(self, zero: float) -> Writes:
        were_still_arriving = any(
            len(lost(own)) and np.any(own["arrived"][own["count"] > 0] > look["t"] - look["within"] / 2)
            for look, own in self._tables
        )
        table = np.concatenate([np.zeros(0, _LAYOUT), *(own for _, own in self._tables)])
        table["arrived"] -= zero
        return Writes(table, [look for look, _ in self._tables], were_still_arriving)


def _time_to_acknowledge(request: RequestEvent, load: Load) -> float:
    """NaN if the system never took the write."""
    if "acknowledged" in request:
        return request["acknowledged"]
    is_taken = request["end"] == "reply" and 200 <= request["status"] < 300
    return request["latency"] if is_taken and not Reply(request).carries(load.declined) else math.nan
