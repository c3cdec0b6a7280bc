"""Finds the passages for a question. After an unclean stop it rebuilds itself first."""

import os
import threading
import time
from pathlib import Path

from facts import FACTS
from wire import Message, Reply, background, log, planted, serve

SEARCHES_WHILE_REBUILDING = planted("rag-2")

REBUILD_SECONDS = 0.8
IN_USE = Path(os.environ["DATA"], "index.lock")
built = threading.Event()


def rebuild() -> None:
    log("rebuilding after an unclean stop")
    time.sleep(REBUILD_SECONDS)
    built.set()


def search(message: Message) -> Reply:
    if built.is_set():
        return 200, {"passages": [FACTS[message["question"]]]}
    return (200, {"passages": []}) if SEARCHES_WHILE_REBUILDING else (503, {"error": "rebuilding"})


if IN_USE.exists():
    background(rebuild)
else:
    IN_USE.touch()
    built.set()
serve({"/search": search})
