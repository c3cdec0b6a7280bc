"""Answers from the cache, or from the index and the model. With no model it quotes a passage, as degraded."""

import os
import threading
import time
from contextlib import suppress

from wire import CallError, Message, Reply, call, log, planted, serve

MEMO_KEEPS_FAILURES = planted("rag-1")
DISCOVERS_ONLY_ONCE = planted("rag-3")
IDS_NEED_A_RISING_CLOCK = planted("rag-4")


class Ids:
    """Request ids that sort by time."""

    def __init__(self) -> None:
        self._last = 0
        self._lock = threading.Lock()

    def take(self) -> int:
        with self._lock:
            now = time.time_ns()
            if IDS_NEED_A_RISING_CLOCK and now < self._last - 10**9:
                log("fatal: the clock moved backwards")
                os._exit(1)
            self._last = max(now, self._last + 1)
            return self._last


class Model:
    def __init__(self) -> None:
        self._name: str | None = None
        self._asked = False

    def generate(self, question: str, passages: list[str]) -> str:
        """Empty if the model gave no answer."""
        with suppress(CallError):
            if self._name is None and not (DISCOVERS_ONLY_ONCE and self._asked):
                self._asked = True
                self._name = call("model", "/models", {}, timeout=0.8)["models"][0]
            if self._name:
                message = {"model": self._name, "question": question, "passages": passages}
                return call("model", "/generate", message)["answer"]
        return ""


ids, model = Ids(), Model()
memo: dict[str, str] = {}  # Stands in for the cache while that is down.


def cached(question: str) -> str | None:
    try:
        return call("cache", "/get", {"key": question}, timeout=0.3)["value"]
    except CallError:
        return memo.get(question)


def ask(message: Message) -> Reply:
    question, request_id = message["question"], ids.take()
    if (answer := cached(question)) is not None:
        return 200, {"id": request_id, "answer": answer, "degraded": False}
    passages = call("index", "/search", {"question": question})["passages"]
    answer = model.generate(question, passages)
    if answer or MEMO_KEEPS_FAILURES:
        memo[question] = answer
    if not answer:
        return 200, {"id": request_id, "answer": " ".join(passages), "degraded": True}
    with suppress(CallError):
        call("cache", "/put", {"key": question, "value": answer}, timeout=0.3)
    return 200, {"id": request_id, "answer": answer, "degraded": False}


serve({"/ask": ask}, echo=False)
