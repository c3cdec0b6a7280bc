"""The faults. Each is a context manager: it applies on entry, undoes on exit, and counts what it touched."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from testbed.faults.occurrence import Fault
from testbed.rig.faults import dns, execute, http, kill, link, pause, power_cut, pressure, toxic
from testbed.rig.stage import Stage

Action = Callable[[Stage, Fault, Any, Counter[str]], AbstractContextManager[None]]

ACTIONS: dict[str, Action] = {
    "outage": link.change_link,
    "link": link.change_link,
    "dns": dns.fail_lookups,
    "http": http.disturb_http,
    "toxic": toxic.add_toxic,
    "power_cut": power_cut.cut_power,
    "pressure": pressure.pressure,
    "exec": execute.execute,
    "kill": kill.kill,
    "pause": pause.pause,
}
