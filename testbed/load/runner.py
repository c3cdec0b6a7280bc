"""Runs a workload under Locust, open loop. Importing this patches the process for gevent."""

import locust  # isort: skip  # It must patch `ssl` and `socket` before anything else imports them.

import gc
import os
import traceback
from time import monotonic
from typing import Any

import gevent
from gevent.event import Event
from locust.env import Environment
from locust.exception import StopUser

from testbed.errors import ExitCode
from testbed.history.requests import RequestEvent
from testbed.load.client.names import Names
from testbed.load.pipes import Orders, Reports
from testbed.load.sender import Sender
from testbed.load.workload import Arrival, Workload

_MOST_STARTED_AT_ONCE = 32  # When behind, so that replies are still read while it catches up.


class ScheduledUser(locust.User):
    """Starts each request at its time in a greenlet of its own, where a stock user waits for replies."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self.finished = Event()
        self._begun = Event()
        self._running = 0

    def prepare(self, workload: Workload, names: Names) -> None:
        self._workload = workload
        self._sender = Sender(workload, names)

    def begin(self, zero: float) -> None:
        self._zero = zero
        self._begun.set()

    @locust.task
    def play_schedule(self) -> None:
        self._begun.wait()
        self._running += 1  # The schedule itself, so that a lull is not taken for the end.
        for number, arrival in enumerate(self._workload.arrivals()):
            due = self._zero + arrival.at
            if number % _MOST_STARTED_AT_ONCE == 0:
                gevent.sleep(0)
            while (wait := due - monotonic()) > 0:
                gevent.sleep(min(wait, 0.5))  # The kernel lets a long sleep overrun by a thousandth.
            self._running += 1
            gevent.spawn_raw(self._play, arrival, due)
        self._one_ended()
        raise StopUser

    def _play(self, arrival: Arrival, due: float) -> None:
        try:
            event = self._sender.play(arrival, due)
            self.environment.events.request.fire(
                request_type="HTTP",
                name=self._workload.name,
                response_time=event["latency"] * 1000,
                response_length=len(event.get("body", "")),
                exception=_problem(event),
                context={"event": event},
            )
        except Exception as error:
            _crash(error)
        self._one_ended()

    def _one_ended(self) -> None:
        self._running -= 1
        if not self._running:
            self.finished.set()


def _problem(event: RequestEvent) -> str | None:
    if event["end"] != "reply":
        return event.get("error", "timeout")
    return None if event["status"] < 300 else f"status {event['status']}"


def _crash(exception: BaseException, **_: object) -> None:
    """Locust would log a bug of ours and carry on, with requests missing from the record."""
    traceback.print_exception(exception)
    os._exit(ExitCode.BROKEN)


def run(orders_descriptor: int, reports_descriptor: int) -> None:
    orders, reports = Orders(orders_descriptor), Reports(reports_descriptor)
    order = orders.read()

    def record(context: dict[str, Any], **_: object) -> None:
        reports.write(context["event"])

    environment = Environment(user_classes=[ScheduledUser])
    events: Any = environment.events
    events.request.add_listener(record)
    events.user_error.add_listener(_crash)
    runner = environment.create_local_runner()
    (user,) = runner.spawn_users({ScheduledUser.__name__: 1})
    user.prepare(Workload.model_validate(order["workload"]), Names(order["hosts"], order["resolver"]))
    del order
    gevent.setswitchinterval(0.001)  # Busy greenlets give way to timers this often.
    gc.collect()
    gc.freeze()  # Or each full collection would walk Locust's modules and the dataset, and stall sending.
    reports.write({"type": "ready"})

    user.begin(orders.read()["zero"])
    gevent.spawn(orders.exit_when_closed)
    user.finished.wait()
    reports.close()
