"""Acknowledges a record once it is on disk, and sends it to the store until that has it."""

import threading
import time
from contextlib import suppress

from journal import Journal
from wire import CallError, Message, Reply, StatusError, background, call, exchange, log, planted, serve

TRUSTS_THE_STATUS = planted("queue-2")
SKIPS_JOURNAL_WHILE_COMPACTING = planted("queue-3")

BACKLOG, LARGEST_BATCH = 8, 200
COMPACT_EVERY, COMPACT_SECONDS = 36, 0.8


def deliver(batch: list[str]) -> None:
    path = "/imports" if len(batch) >= BACKLOG else "/records"
    if TRUSTS_THE_STATUS:
        status, _ = exchange("store", path, {"ids": batch}, timeout=0.7)
        if status >= 400:
            raise StatusError(status)
    else:
        call("store", path, {"ids": batch}, timeout=0.7)


class Outbox:
    def __init__(self) -> None:
        self._journal = Journal("outbox.jsonl")
        self._changed = threading.Condition()
        self._pending: dict[str, None] = {}
        self._since_compaction = 0
        self._compacting = False
        for entry in self._journal.read():
            self._apply(entry)

    def accept(self, message: Message) -> Reply:
        entry = {"add": [message["id"]]}
        with self._changed:
            if not (SKIPS_JOURNAL_WHILE_COMPACTING and self._compacting):
                self._journal.append(entry)
            self._apply(entry)
            self._since_compaction += 1
            self._changed.notify()
        return 200, {"answer": "saved"}

    def forward(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending)
                batch = list(self._pending)[:LARGEST_BATCH]
            try:
                deliver(batch)
                with self._changed:
                    self._apply({"sent": batch})
                    self._journal.append({"sent": batch})
            except (CallError, OSError):
                time.sleep(0.2)
                continue
            if self._since_compaction >= COMPACT_EVERY and len(self._pending) < BACKLOG:
                self._compact()

    def _apply(self, entry: Message) -> None:
        self._pending.update(dict.fromkeys(entry.get("add", [])))
        for record in entry.get("sent", []):
            self._pending.pop(record, None)

    def _compact(self) -> None:
        log("compacting the journal")
        self._compacting = True
        time.sleep(COMPACT_SECONDS)  # As long as a slow card takes.
        with self._changed:
            with suppress(OSError):
                self._journal.replace({"add": list(self._pending)})
            self._compacting, self._since_compaction = False, 0


outbox = Outbox()
background(outbox.forward)
serve({"/records": outbox.accept}, echo=False)
