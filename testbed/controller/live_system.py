"""A system held up behind its links, with no load: the controller's side of `up`."""

import json
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from typing import Any, Self
from urllib.parse import urlsplit

from testbed.controller.forwarding import Forwarding
from testbed.controller.placement import Mode, python_command
from testbed.controller.preparation import Preparation
from testbed.controller.programs import has_toxiproxy
from testbed.controller.trace_files import read_traces
from testbed.controller.written_files import own_output
from testbed.errors import InputError, RigError, StartError
from testbed.faults.needs import Needs
from testbed.faults.occurrence import Fault
from testbed.history.files_left import describe_files_left
from testbed.plan import STRESSED, Plan
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.spec.ports import HTTPS_PORT
from testbed.spec.suggest import unknown
from testbed.spec.urls import port_of
from testbed.wire.orders import Apply, Hold, Lift, Open, Order, Reset, Up, Value

_ANSWER_DEADLINE = 180
_MOST_LOG_LINES = 10_000


class LiveSystem(ExitStack):
    """It is up from entering the context to leaving it."""

    def __init__(
        self, load: Callable[[tuple[str, ...]], Plan], say: Callable[[str], None], *, discard_writes: bool
    ) -> None:
        """`load` reads the scenario, with some more `--set`s."""
        super().__init__()
        self._load, self._say, self._discard_writes = load, say, discard_writes
        self._fault_ids = count()
        self._urls: dict[tuple[str, int, str], str] = {}
        self._logs: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_LOG_LINES))
        self._forwarding: Forwarding | None = None  # Where the rig's loopback is not this machine's.
        self.ending: Exception | None = None  # Why it is no longer up.

    def __enter__(self) -> Self:
        try:
            self._hold(self.enter_context(Preparation(self._load(()).only(STRESSED), self._say)))
        except BaseException as error:
            self.close()
            if isinstance(error, ENGINE_ERRORS):
                raise RigError(explain(error)) from error
            raise
        return self

    def _hold(self, preparation: Preparation) -> None:
        for name, service in preparation.plan.conditions[STRESSED].services.items():
            if service.record:
                raise InputError(f"services.{name}.record: only `run` has a folder to save a recording in")
        self.condition, self._system, trial = preparation.conditions(with_load=False)[STRESSED]
        trial.needs = Needs.union([trial.needs, self._needs_of_any_fault()])
        trial.writes_through, trial.own_files = not self._discard_writes, own_output()
        self._rig = preparation.rig
        if preparation.mode is Mode.IMAGE:
            python = python_command(Mode.IMAGE, preparation.run_id)
            self._forwarding = self.enter_context(closing(Forwarding(python)))
        self._rig.ask(Up(system=self._system))
        ready = self._rig.send(Hold(trial=trial))
        self._listen(self._rig.events(until=ready))  # Each service's start has its own deadline.
        self.saved: dict[str, Any] = self._rig.result(ready).saved.get(self._site(None), {})
        threading.Thread(target=self._listen_to_the_end, daemon=True).start()
        self.callback(self._reset)

    def _needs_of_any_fault(self) -> Needs:
        names = {self.condition.copies.get(key, key) for key in self.condition.services}
        ports = {name: self._ports(name) for name in names}
        for name in {self.condition.copies.get(key, key) for key in self._system.given_https}:
            ports[name] = [*ports[name], HTTPS_PORT]
        needs = Needs.of_any_fault(ports, self.condition.sites, self.condition.links)
        with suppress(RigError):  # Had the system needed the engine, its silence would be known by now.
            if has_toxiproxy(elsewhere=self._system.is_remote):
                return needs
        return needs.model_copy(update={"toxiproxies": set()})

    def _reset(self) -> None:
        with suppress(RigError):  # Whoever was using it has heard that the rig died.
            if left := self._rig.result(self._rig.send(Reset())).left:
                self._say(f"Note: {describe_files_left(left, self._system.folder)}.")

    def _listen(self, events: Iterator[Any]) -> None:
        for event in events:
            if event["type"] == "log":
                self._logs[event["service"]].append(event["line"])
            elif event["type"] == "end":
                blamed = StartError if event["status"] == "start_failed" else RigError
                self.ending = blamed(event.get("detail", "the system is no longer up"))

    def _listen_to_the_end(self) -> None:
        self._listen(self._rig.events())
        self.ending = self.ending or RigError("the system is no longer up")

    def _ask(self, order: Order[Value]) -> Value:
        if self.ending is not None:
            raise self.ending
        return self._rig.result(self._rig.send(order), _ANSWER_DEADLINE)

    def logs(self, service: str) -> str:
        return "\n".join(line for name in self._copies(service) for line in self._logs[name].copy())

    def _copies(self, service: str) -> list[str]:
        if found := self.condition.services_named(service):
            return found
        raise InputError(unknown("service", service, self.condition.services))

    def _ports(self, service: str) -> list[int]:
        first = self._copies(service)[0]
        return self._system.ports[first] or list(filter(None, [self.condition.services[first].ready.port]))

    def _site(self, name: str | None) -> str:
        if found := self.condition.sites_named(name or self.condition.loads[0].site):
            return found[0]
        raise InputError(unknown("site", name, self.condition.sites))

    def open(self, service: str | None, port: int | None, site: str | None, listen: int) -> str:
        asked = urlsplit(self.condition.loads[0].urls()[0])
        scheme = "http"
        if service is None:
            service, scheme = str(asked.hostname), asked.scheme
            port = port or port_of(asked.geturl())
            is_ours = not set(self.condition.services_at(asked.geturl())).isdisjoint(self._system.given_https)
            if is_ours and port == HTTPS_PORT and not any(s.ca for s in self.condition.loads[0].as_steps()):
                # Nothing outside the run trusts its certificate, and the port takes plain HTTP too.
                scheme = {"https": "http", "wss": "ws"}.get(scheme, scheme)
        elif port is None:
            if len(ports := self._ports(service)) != 1:
                raise InputError(f"say which port of {service}")
            port = ports[0]
        key = (service, port, self._site(site))
        if key not in self._urls:
            far = self._forwarding
            opened = self._ask(Open(service=service, port=port, site=key[2], listen=0 if far else listen))
            self._urls[key] = f"{scheme}://127.0.0.1:{far.open(listen, opened.port) if far else opened.port}"
        return self._urls[key]

    def resolve(self, keys: dict[str, Any]) -> Fault:
        """As the scenario's only fault, so that it is checked just as one of its timeline would be."""
        timeline = json.dumps([keys | {"at": "0s"}], default=str)
        condition = self._load((f"timeline={timeline}", "expect=[]", "severe=null")).conditions[STRESSED]
        return next(fault for fault in condition.faults if not fault.generated)

    @contextmanager
    def applied(self, fault: Fault) -> Iterator[dict[str, int]]:
        if fault.spec.request_rate:
            raise InputError(f"a {fault.spec.noun} changes a load, and a system that is held up plays none")
        number = next(self._fault_ids)
        fault = fault.model_copy(update={"id": number, "start": number, "end": None})
        traces = read_traces(self.condition.model_copy(update={"links": {}, "faults": [fault]}))
        touched: dict[str, int] = {}
        self._ask(Apply(fault=fault, traces=traces))
        try:
            yield touched
        finally:
            if self.ending is None:
                touched |= self._ask(Lift(fault_id=number)).touched
