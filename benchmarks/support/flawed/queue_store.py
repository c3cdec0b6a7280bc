"""Keeps each record once. A backlog arrives as an import."""

import threading
import time

from journal import Journal
from wire import Message, Reply, background, log, planted, serve

IMPORTS_AFTER_ACKNOWLEDGING = planted("queue-1")
FORGETS_WHAT_IT_HAS_SEEN = planted("queue-4")

IMPORT_SECONDS = 1.2
journal, lock = Journal("store.jsonl"), threading.Lock()
records = [record for entry in journal.read() for record in entry["ids"]]
if FORGETS_WHAT_IT_HAS_SEEN:
    seen = set()
else:
    records = list(dict.fromkeys(records))
    seen = set(records)


def keep(message: Message) -> Reply:
    with lock:
        if new := [record for record in message["ids"] if record not in seen]:
            journal.append({"ids": new})
            records.extend(new)
            seen.update(new)
    return 200, {}


def keep_later(message: Message) -> None:
    time.sleep(IMPORT_SECONDS)
    keep(message)


def take_import(message: Message) -> Reply:
    log("importing a backlog")
    if IMPORTS_AFTER_ACKNOWLEDGING:
        background(keep_later, message)
        return 200, {}
    return keep(message)


serve({"/records": keep, "/imports": take_import, "/list": lambda _: (200, {"ids": list(records)})})
