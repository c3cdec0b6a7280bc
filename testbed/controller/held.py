"""A system held up behind its links, with no load."""

import json
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from testbed.controller.launcher import Rig
from testbed.controller.placement import Mode
from testbed.errors import InputError, RigError, StartError
from testbed.faults.http import HttpFault
from testbed.faults.occurrence import Fault
from testbed.faults.power_cut import PowerCut
from testbed.plan import Condition
from testbed.spec.ports import ports_in_use
from testbed.spec.suggest import unknown
from testbed.wire.job import Job

_ANSWER_DEADLINE = 180
_MOST_LOG_LINES = 10_000


def _ports(condition: Condition, service: str) -> list[int]:
    ready = condition.services[condition.services_named(service)[0]].ready.port
    return ports_in_use(condition.services, condition.loads, service) or ([ready] if ready else [])


def _standing_by(condition: Condition) -> Condition:
    """With faults that are never played, but make the rig set up the proxies and disks for their kind."""
    names = dict.fromkeys(condition.copies.get(key, key) for key in condition.services)
    specs: list[Any] = [
        HttpFault(fault="http", at=0, service=name, port=port, status=500)
        for name in names
        for port in _ports(condition, name)
    ]
    specs += [PowerCut(fault="power_cut", at=0, site=site) for site in condition.sites]
    spare = [Fault(id=0, name="spare", start=0, end=None, spec=spec) for spec in specs]
    return condition.model_copy(update={"faults": condition.faults + spare})


class Held:
    """The command line's end of a rig that holds a system up."""

    def __init__(self, stack: ExitStack, run_id: str, job: Job, resolve: Callable[[Any], Fault]) -> None:
        self.condition, self.resolve = job.condition, resolve
        self._numbers = count()
        self._urls: dict[tuple[str, int, str], str] = {}
        self._logs: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_LOG_LINES))
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._asking = threading.Lock()
        self.ending: Exception | None = None
        job = job.model_copy(update={"condition": _standing_by(job.condition)})
        self._rig = stack.enter_context(Rig("hold", run_id, job, modes=(Mode.PROCESS, Mode.BORROWED)))
        threading.Thread(target=self._listen, daemon=True).start()
        saved = self._answer(None)["saved"]  # Each service's start has its own deadline.
        self.saved: dict[str, Any] = saved.get(self._site(None), {})

    def logs(self, service: str) -> str:
        return "\n".join(line for name in self._copies(service) for line in self._logs[name].copy())

    def _copies(self, service: str) -> list[str]:
        if found := self.condition.services_named(service):
            return found
        raise InputError(unknown("service", service, self.condition.services))

    def _site(self, name: str | None) -> str:
        if found := self.condition.sites_named(name or self.condition.loads[0].site):
            return found[0]
        raise InputError(unknown("site", name, self.condition.sites))

    def open(self, service: str | None, port: int | None, site: str | None, listen: int) -> str:
        asked = urlsplit(self.condition.loads[0].urls()[0])
        scheme = "http"
        if service is None:
            service, scheme = str(asked.hostname), asked.scheme
            port = port or asked.port or (443 if scheme == "https" else 80)
        elif port is None:
            self._copies(service)
            if len(ports := _ports(self.condition, service)) != 1:
                raise InputError(f"say which port of {service}")
            port = ports[0]
        key = (service, port, self._site(site))
        if key not in self._urls:
            answer = self._ask({"open": {"service": service, "port": port, "site": key[2], "listen": listen}})
            if "refused" in answer:
                raise InputError(answer["refused"])
            self._urls[key] = f"{scheme}://127.0.0.1:{answer['port']}"
        return self._urls[key]

    @contextmanager
    def applied(self, fault: Fault) -> Iterator[dict[str, int]]:
        fault = fault.model_copy(update={"id": (number := next(self._numbers)), "start": number, "end": None})
        touched: dict[str, int] = {}
        self._ask({"begin": fault.model_dump(mode="json")})
        try:
            yield touched
        finally:
            if self.ending is None:
                touched |= self._ask({"end": fault.id})["touched"]

    def _ask(self, order: dict[str, Any]) -> Any:
        with self._asking:
            self._rig.send(json.dumps(order))
            return self._answer(_ANSWER_DEADLINE)

    def _answer(self, seconds: float | None) -> Any:
        try:
            answer = None if self.ending else self._answers.get(timeout=seconds)
        except queue.Empty:
            raise RigError(f"the rig did not answer within {seconds} s") from None
        if answer is None:
            assert self.ending is not None
            raise self.ending
        if answer.get("event") == "failed":
            raise RigError(f"the fault failed: {answer['detail']}")
        return answer

    def _listen(self) -> None:
        ending: Exception = RigError("the system is no longer up")
        for event in self._rig.messages():
            if event["type"] == "log":
                self._logs[event["service"]].append(event["line"])
            elif event["type"] in ("answer", "fault"):
                self._answers.put(event)
            elif event["type"] == "end" and "detail" in event:
                ending = (StartError if event["status"] == "start_failed" else RigError)(event["detail"])
        self.ending = ending
        self._answers.put(None)
