"""The faults. Each is a context manager: it applies on entry, undoes on exit, and counts what it touched."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from testbed.rig.faults import kill, link, pause
from testbed.rig.stage import Stage
from testbed.scenario.faults import Fault

Action = Callable[[Stage, Fault, Any, Counter[str]], AbstractContextManager[None]]

ACTIONS: dict[str, Action] = {
    "outage": link.change_link,
    "link": link.change_link,
    "kill": kill.kill,
    "pause": pause.pause,
}
