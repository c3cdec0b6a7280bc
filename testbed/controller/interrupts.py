"""Turns Ctrl-C and its kin into an orderly stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def on_interrupt(react: Callable[[], None]) -> Iterator[None]:
    """Calls `react` at each signal that asks for a stop, but for one that is ignored, as under nohup."""
    heeded = [
        number for number in _SIGNALS if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
    ]
    if threading.current_thread() is not threading.main_thread():
        heeded = []
    before = {number: signal.signal(number, lambda *_: react()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def raise_interrupt() -> None:
    raise KeyboardInterrupt
