"""`testbed up`'s dialogue: each line that is typed switches a fault on or off."""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from testbed.controller.live_system import LiveSystem
from testbed.errors import RigError
from testbed.spec.suggest import unknown


def operate(system: LiveSystem, port: int, say: Callable[[str], None]) -> None:
    faults = {f.name: f for f in system.condition.faults if not (f.generated or f.spec.request_rate)}
    say(f"Up at {system.open(None, None, None, port)}")
    named = f"; a name switches that fault ({', '.join(faults)})" if faults else ""
    say(f"Enter cuts the uplink or restores it{named}; q or Ctrl-C stops.")
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:  # With no input, as under a service manager, it stays up until a signal.
        for line in sys.stdin:
            lines.put(line.strip())

    threading.Thread(target=read, daemon=True).start()
    active: dict[str, ExitStack] = {}
    while system.ending is None:
        with suppress(queue.Empty):
            name = lines.get(timeout=0.2)
            if name in ("q", "quit") and name not in faults:
                return
            if name and name not in faults:
                say(unknown("fault", name, faults))
                continue
            try:
                if name in active:
                    active.pop(name).close()
                else:
                    stack = ExitStack()
                    stack.enter_context(
                        system.applied(faults[name] if name else system.resolve({"fault": "outage"}))
                    )
                    active[name] = stack
            except RigError as error:
                say(str(error))
            say(f"{name or 'The outage'} is {'on' if name in active else 'off'}.")
    raise system.ending
